from tests.contract.roster import LongFit, Traits

TRAITS = [
    Traits("SpectralClustering", {"gamma": 0.1, "n_init": 2}, long_fit=LongFit(50_000, 20)),
    Traits("SpectralClustering", {"gamma": "local", "graph": "knn", "n_init": 2}, scale="common"),
]
