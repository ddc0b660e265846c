from tests.contract.roster import Traits

TRAITS = [
    Traits(
        "PenalizedRegression",
        {"lambda1": 3, "lambda2": 2, "rescale": True, "standardize": True},
        scale="per column",
    ),
    Traits("ConstrainedRegression", {"fraction": 0.6}, scale="common"),
]
