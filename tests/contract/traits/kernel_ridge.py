from tests.contract.roster import LongFit, Traits

TRAITS = [
    Traits("KernelRidge", shift=False, long_fit=LongFit(60_000, 10, {"kernel": "rbf"})),
    Traits(
        "KernelRidge",
        {"kernel": "rbf", "gamma": "scale", "solver": "cg"},
        shift=False,
        scale="common",
    ),
    Traits("IterativeKernelRegressor", shift=False, scale="common", long_fit=LongFit(60_000, 10)),
    Traits("IterativeKernelRegressor", {"method": "landweber", "kernel": "linear"}),
]
