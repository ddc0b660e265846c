"""Fit on a local Dask cluster, and print the passes over the data and the bytes moved.

`large` fits a lasso and a k-means on four times the workers' total memory limit. `methods` fits
one estimator of each kind on less. The rows are generated anew in each pass, and never stored.
Bytes are counted on the loopback interface, so nothing else should be using it.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from math import ceil
from typing import Any

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, get_worker

from benchmarks.harness.tables import markdown
from skcours import distributed, linear_model, svm
from skcours.cluster import KMeans
from skcours.decomposition import PCA
from skcours.naive_bayes import GaussianNB

N_WORKERS = 2
OVERFLOW = 4
CLIENT_LIMIT = 500e6
N_FEATURES = 50
BLOCK_ROWS = 25_000
METHODS_BLOCKS = 16
#: Each row is one of these centres plus noise of variance 1/12 in every column.
CENTRES = 2 * np.eye(5, N_FEATURES)
#: The true slopes. They are on columns of pure noise, so the lasso's solution has a closed form.
SLOPES = np.r_[np.zeros(N_FEATURES - 5), 5, -4, 3, -2, 1]
ALPHA = 0.01
HEADER = ["Estimator", "Data", "Passes", "Bytes moved", "Time"]


def generate(block_id: tuple[int, int]) -> np.ndarray:
    """One block of rows. The worker counts how many it has made."""
    worker = get_worker()
    worker.n_generated = getattr(worker, "n_generated", 0) + 1
    rng = np.random.default_rng(block_id[0])
    block = rng.uniform(-0.5, 0.5, (BLOCK_ROWS, N_FEATURES))
    block[np.arange(BLOCK_ROWS), rng.integers(len(CENTRES), size=BLOCK_ROWS)] += CENTRES.max()
    return block


def make_data(n_blocks: int) -> tuple[Any, Any, Any]:
    """X, a regression target, and two classes."""
    chunks = (BLOCK_ROWS,) * n_blocks, (N_FEATURES,)
    X = da.map_blocks(generate, chunks=chunks, meta=np.empty((0, 0)))

    def column(function: Callable[[np.ndarray], np.ndarray], dtype: type) -> Any:
        return X.map_blocks(function, drop_axis=1, meta=np.empty(0, dtype))

    # The noise of y is uncorrelated with every column.
    y = column(lambda rows: rows @ SLOPES + rows[:, 10] * rows[:, 11], float)
    return X, y, column(lambda rows: rows[:, 0] + rows[:, 1] > 1.2, bool)


def peak_memory() -> int:
    """The most resident bytes that this process has had."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def counters(client: Client) -> np.ndarray:
    """The blocks generated, the bytes that any process has sent over loopback, and the time."""
    links = psutil.net_io_counters(pernic=True)
    traffic = sum(link.bytes_sent for name, link in links.items() if name in {"lo", "lo0"})
    generated = client.run(lambda dask_worker: getattr(dask_worker, "n_generated", 0))
    return np.array([sum(generated.values()), traffic, time.perf_counter()])


def megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.{0 if n_bytes >= 1e7 else 2}f} MB"


def measure(client: Client, model: Any, X: Any, y: Any = None) -> list[str]:
    """Fit, and return the row of the table."""
    before = counters(client)
    distributed.fit(model, X, y)
    n_blocks, traffic, seconds = counters(client) - before
    passes = f"{n_blocks / X.numblocks[0]:.1f}"
    sizes = megabytes(X.nbytes), passes, megabytes(traffic)
    row = [f"`{model}`", *sizes, f"{seconds:.1f} s"]
    print(*row, file=sys.stderr)
    return row


def run_large(client: Client, worker_limit: float) -> bool:
    """Print the two large fits, and return whether they were right and within their memory."""
    n_blocks = ceil(OVERFLOW * N_WORKERS * worker_limit / (8 * BLOCK_ROWS * N_FEATURES))
    X, y, _ = make_data(n_blocks)
    workers = set(client.run(peak_memory))
    lasso, kmeans = linear_model.Lasso(ALPHA), KMeans(len(CENTRES), random_state=0)
    print(markdown(HEADER, [measure(client, lasso, X, y), measure(client, kmeans, X)]))

    slope_error = np.abs(lasso.coef_ - (SLOPES - 12 * ALPHA * np.sign(SLOPES))).max()
    centres = kmeans.cluster_centers_
    centre_error = np.abs(centres[centres.argmax(axis=1).argsort()] - CENTRES).max()
    peaks = client.run(peak_memory)
    print(
        f"\n{X.shape[0]:,} x {N_FEATURES} rows in {n_blocks} blocks. Largest error against the "
        f"population's solution: {slope_error:.1e} in a slope, {centre_error:.1e} in a centre.\n"
        f"Peak memory: {megabytes(peak_memory())} for the client with the scheduler, "
        f"{megabytes(max(peaks.values()))} for a worker, of a limit of {megabytes(worker_limit)}.\n"
    )
    none_lost = set(peaks) == workers
    return none_lost and max(slope_error, centre_error) < 0.01 and peak_memory() < CLIENT_LIMIT


def run_methods(client: Client) -> None:
    """Print a row for each kind of method."""
    X, y, labels = make_data(METHODS_BLOCKS)
    cases = [
        (linear_model.LinearRegression(), y),
        (linear_model.Ridge(), y),
        (linear_model.RidgeCV(), y),
        (linear_model.RidgeCV(cv=5), y),
        (linear_model.Lasso(ALPHA), y),
        (linear_model.ElasticNetCV(), y),
        (linear_model.LogisticRegression(), labels),
        (GaussianNB(), labels),
        (PCA(5), None),
        (KMeans(len(CENTRES), random_state=0), None),
        (svm.SVC(), labels),
        (svm.SVR(kernel="linear", epsilon=0.24), y),
    ]
    print(markdown(HEADER, [measure(client, model, X, target) for model, target in cases]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--only", choices=["large", "methods"])
    parser.add_argument("--worker-mb", type=float, default=400, help="each worker's memory limit")
    options = parser.parse_args()
    limit = options.worker_mb * 1e6
    with (
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit=int(limit),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        # The workers load skcours here, and not within the first timed fit.
        distributed.fit(PCA(), make_data(2 * N_WORKERS)[0])
        succeeded = options.only == "methods" or run_large(client, limit)
        if options.only != "large":
            run_methods(client)
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
