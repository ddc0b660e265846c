from tests.contract.roster import LongFit, Traits

RANDOM_START = {
    f"check_sample_weight_equivalence_on_{form}_data": "The random start depends on row order."
    for form in ("dense", "sparse")
}

TRAITS = [
    Traits(
        "KMeans",
        scale="common",
        weights=False,
        same_bits=True,
        failed_checks=RANDOM_START,
        long_fit=LongFit(20_000, 20, {"n_clusters": 200, "n_init": 200, "tol": 0}),
    ),
    Traits("KMeans", {"algorithm": "hartigan"}, scale="common", weights=False, same_bits=True),
    Traits(
        "KernelKMeans",
        shift=False,
        scale="common",
        weights=False,
        same_bits=True,
        failed_checks=RANDOM_START,
        long_fit=LongFit(60_000, 10),
    ),
    Traits("KernelKMeans", {"kernel": "linear", "algorithm": "online"}, weights=False),
]
