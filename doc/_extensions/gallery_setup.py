"""The state in which each example of the gallery starts."""

import warnings

import matplotlib


def reset(gallery_conf, fname, when):
    """Give examples colour-blind-safe colours, and make one fail if it raises a warning."""
    for category in (UserWarning, RuntimeWarning, FutureWarning):
        warnings.simplefilter("error" if when == "before" else "default", category)
    # The gallery itself replaces the window that `show` would open.
    warnings.filterwarnings("ignore", ".*non-interactive, and thus cannot be shown")
    colors = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9"]
    matplotlib.rcParams["axes.prop_cycle"] = matplotlib.cycler(color=colors)
    matplotlib.rcParams["axes.titlesize"] = "medium"
