"""Times NumPy and SciPy for `cargo bench --bench cpu`, which writes the inputs and judges the results.

    peer.py probe
    peer.py gemm FOLDER SECONDS M N K ORDER_OF_B
    peer.py cg FOLDER SECONDS RTOL

Arrays are files of raw values in FOLDER. The result goes to `result` there, and the seconds to standard output.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy
from scipy.sparse import csr_array
from scipy.sparse.linalg import cg

BATCHES = 5


def median_seconds(duration: float, call: Callable[[], object]) -> float:
    """The method of wavelin's own timings: half of the duration warms up, and the rest is five batches."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    start, calls = time.perf_counter(), 1
    while True:
        calls = max(1, min(8 * calls, int(duration / 2 / BATCHES / batch(calls))))
        if time.perf_counter() - start >= duration / 2:
            return statistics.median(batch(calls) for _ in range(BATCHES))


def time_gemm(folder: Path, duration: float, m: int, n: int, k: int, order_of_b: str) -> float:
    a = np.fromfile(folder / "a", np.float32).reshape(m, k)
    stored = np.fromfile(folder / "b", np.float32)
    b = stored.reshape(k, n) if order_of_b == "rows" else stored.reshape(n, k).T
    d = np.full((m, n), np.nan, np.float32)
    seconds = median_seconds(duration, lambda: np.matmul(a, b, out=d))
    d.tofile(folder / "result")
    return seconds


def time_cg(folder: Path, duration: float, rtol: float) -> float:
    rows, cols = (np.fromfile(folder / name, np.int32) for name in ("rows", "cols"))
    values, b = (np.fromfile(folder / name, np.float64) for name in ("values", "b"))
    a = csr_array((values, (rows, cols)), shape=(len(b), len(b)))
    cg(a, b, rtol=rtol)[0].tofile(folder / "result")
    return median_seconds(duration, lambda: cg(a, b, rtol=rtol))


def main() -> None:
    match sys.argv[1:]:
        case ["probe"]:
            print(f"NumPy {np.__version__} and SciPy {scipy.__version__}")
        case ["gemm", folder, duration, m, n, k, ("rows" | "cols") as order_of_b]:
            print(time_gemm(Path(folder), float(duration), int(m), int(n), int(k), order_of_b))
        case ["cg", folder, duration, rtol]:
            print(time_cg(Path(folder), float(duration), float(rtol)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
