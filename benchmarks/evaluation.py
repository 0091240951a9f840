"""Evaluation of sparse networks: time for a point, and working memory.

    python benchmarks/evaluation.py [--repeats N] [--only TEXT]

One thread is timed in processor time, and all cores by the wall clock: the best of the repeats, after a first call.
The status is 1 if memory grows with the batch.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from peers.jobs.evaluation import hinges
from peers.jobs.franke import FRANKE

import provenet as pn
from provenet.core.threads import available_cores
from provenet.network import Network, product

PRODUCTS_PER_RUN = 25 * 10**7


def built(formula: str, names: list[str], tol: float, **options: int) -> Network:
    return pn.build(formula, on=dict.fromkeys(names, (0, 1)), tol=tol, **options).network


def sum_of_sines(terms: int, tol_per_term: float) -> Network:
    names = [f"x{k}" for k in range(terms)]
    return built(" + ".join(f"sin({k % 10 + 1}*x{k})" for k in range(terms)), names, terms * tol_per_term)


NETWORKS: dict[str, Callable[[], Network]] = {
    "Franke, tol 1e-7": partial(built, FRANKE, ["x", "y"], 1e-7),
    "Franke, tol 1e-9": partial(built, FRANKE, ["x", "y"], 1e-9),
    "sum of 100 sines, 1e-6 each": partial(sum_of_sines, 100, 1e-6),
    "sin(6x), depth 1, tol 1e-6": partial(built, "sin(6*x)", ["x"], 1e-6, max_depth=1),
    "sin(6x), depth 1, tol 1e-9": partial(built, "sin(6*x)", ["x"], 1e-9, max_depth=1),
    "product of 17": partial(product, 12, 17),
    "product of 100": partial(product, 12, 100),
    "product of 790": partial(product, 12, 790),
    "product of 5,300": partial(product, 12, 5300),
    "50,000 random hinges": partial(hinges, 50_000),
    "333,333 random hinges": partial(hinges, 333_333),
}


def best_time(run: Callable[[], object], repeats: int, clock: Callable[[], float] = time.thread_time) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def working_memory(net: Network, points: np.ndarray) -> int:
    """The most bytes that a call holds beyond its input and output."""
    tracemalloc.start()
    values = net.evaluate(points, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - values.nbytes


def measure(name: str, net: Network, repeats: int) -> bool:
    count = max(256, PRODUCTS_PER_RUN // net.size // 256 * 256)
    many = np.random.default_rng(0).random((4 * count, net.inputs))
    points = many[:count]
    net(points[:1])
    own_time = best_time(partial(net.evaluate, points, threads=1), repeats) / count
    threaded_time = best_time(partial(net, many), repeats, time.perf_counter) / len(many)
    memory, memory_of_many = working_memory(net, points), working_memory(net, many)
    print(
        f"| {name} | {net.size:,} | {net.depth} | {own_time * 1e6:,.2f} | {threaded_time * 1e6:,.2f} "
        f"| {memory / 1e6:.2f} / {memory_of_many / 1e6:.2f} |",
        flush=True,
    )
    return memory_of_many < memory + 100_000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="measure only the networks whose name contains this")
    options = parser.parse_args()
    print(
        "| Network | Size | Depth | µs a point "
        f"| On {available_cores()} threads, µs | Working MB, n / 4n points |\n|---|{'--:|' * 5}"
    )
    met = [measure(name, make(), options.repeats) for name, make in NETWORKS.items() if options.only in name]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
