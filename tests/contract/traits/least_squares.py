from tests.contract.roster import LongFit, Traits

TRAITS = [
    Traits("LinearRegression", scale="per column"),
    Traits("Ridge"),
    Traits("Ridge", {"standardize": True, "positive": True}, scale="per column"),
    Traits("RidgeCV"),
    Traits("RidgeClassifier"),
    Traits("Lars", scale="per column", long_fit=LongFit(1500, 8000, {"n_nonzero_coefs": 1500})),
    Traits("LassoLars", {"alpha": 0.05, "standardize": True}, scale="per column"),
]
