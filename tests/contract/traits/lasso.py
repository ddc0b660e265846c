from tests.contract.roster import LongFit, Traits

TRAITS = [
    Traits("Lasso", {"alpha": 0.05}, long_fit=LongFit(3000, 6000, {"alpha": 1e-5, "tol": 1e-12})),
    Traits("ElasticNet", {"alpha": 0.05, "standardize": True}, scale="per column"),
    Traits("LassoCV", {"alphas": 8}, scale="common", long_fit=LongFit(2000, 4000, {"tol": 1e-12})),
    Traits("ElasticNetCV", {"alphas": 8}),
]
