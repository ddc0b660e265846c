from tests.contract.roster import LongFit, Traits

EXACT = {"scale": "common", "same_bits": True}

TRAITS = [
    Traits("KNeighborsClassifier", **EXACT),
    Traits("KNeighborsRegressor", {"weights": "distance", "p": 1}, **EXACT),
    Traits("KNeighborsClassifierCV", {"max_neighbors": 6}, long_fit=LongFit(150_000, 20), **EXACT),
    Traits("ParzenClassifier", long_fit=LongFit(50_000, 20), **EXACT),
    Traits("ParzenClassifier", {"rule": "normalized", "gamma": 0.3}),
]
