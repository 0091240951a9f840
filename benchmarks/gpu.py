"""A device against two cores in boxes bounded per second, and NTK regression on MNIST.

    python benchmarks/gpu.py [boxes] [search] [mnist] [--device cuda] [--boxes N] [--seconds S] [--images N]

It needs $PROVENET_DATA, torch and scikit-learn. Times are by the wall clock. The status is 1 if the answers differ, or
if a GPU misses a target. With --device torch:cpu and small sizes, it runs without a GPU.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import provenet as pn
from provenet.formats.tables.idx import read_idx
from provenet.formats.vnnlib.read import read_vnnlib
from provenet.numerics.devices.device import Device, read_device

CORES, LEAST_RATIO = 2, 30
ALL_IMAGES, MOST_SECONDS = 60_000, 60
# NumPy's rate is steady long before a GPU is full.
MOST_BOXES_ON_CORES, IMAGES_COMPARED = 20_000, 1000


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def acas_xu():
    """An instance that needs much branching."""
    folder = Path(os.environ["PROVENET_DATA"], "vnncomp", "acasxu")
    (network,) = (folder / "onnx").glob("*_3_3_*")
    (prop,) = (folder / "vnnlib").glob("prop_2.*")
    return pn.load(network), read_vnnlib(prop)


def report(job: str, ours: float, on_cores: float, device: Device) -> bool:
    print(f"{job}: {ours:,.0f} boxes/s on {device}, {on_cores:,.0f} on {CORES} cores, {ours / on_cores:.2f}x")
    return not device.accelerated or ours >= LEAST_RATIO * on_cores


def boxes(device: Device, count: int) -> bool:
    network, prop = acas_xu()
    lower, upper = (np.array(ends, float) for ends in (prop.cases[0].lower, prop.cases[0].upper))
    corners = lower + 0.95 * (upper - lower) * np.random.default_rng(0).random((count, network.inputs))
    ends = np.stack([corners, corners + 0.05 * (upper - lower)], axis=2)
    for each in (device, None):
        pn.bounds(network, ends[:100], device=each)
    ours, seconds = timed(pn.bounds, network, ends, device=device)
    few = ends[:MOST_BOXES_ON_CORES]
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(CORES) as pool:
        theirs, theirs_seconds = timed(lambda: list(pool.map(partial(pn.bounds, network), np.array_split(few, CORES))))
    difference = np.abs(ours.upper[: len(few)] - np.vstack([each.upper for each in theirs])).max()
    fast = report("ACAS Xu, bounds by CROWN", count / seconds, len(few) / theirs_seconds, device)
    print(f"  the bounds differ by {difference:.0e}")
    return fast and difference < 1e-8


def search(device: Device, seconds: float) -> bool:
    network, prop = acas_xu()
    verdicts = []
    for each in (device, None):
        pn.verify(network, prop, timeout=1, threads=CORES, device=each)
        verdicts.append(pn.verify(network, prop, timeout=seconds, threads=CORES, device=each))
    if not all(each.branches for each in verdicts):
        sys.exit("the search did not get as far as branching; give it more --seconds")
    fast = report("ACAS Xu, branch and bound", *(each.branches / each.seconds for each in verdicts), device)
    print("  " + " and ".join(f"{each.result} after {each.seconds:.1f} s" for each in verdicts))
    return fast and len({each.result for each in verdicts} - {"timeout"}) < 2


def mnist(device: Device, count: int) -> bool:
    def read(name, count):
        folder = Path(os.environ["PROVENET_DATA"], "mnist")
        images, labels = (
            read_idx(folder / f"{name}-{kind}-ubyte.gz")[:count] for kind in ("images-idx3", "labels-idx1")
        )
        return images.reshape(len(images), -1) / 255, labels

    def regression(device, count):
        kernel = partial(pn.learn.ntk, depth=3, weight_variance=2, bias_scale=0.1)
        model = pn.learn.KernelRegression(kernel, ridge=1e-4, memory=8 * count**2 + 2**33, device=device)
        return model.fit(x[:count], np.eye(10)[labels[:count]])

    (x, labels), (unseen, truth) = read("train", count), read("t10k", count)
    ours, theirs = (regression(each, min(count, IMAGES_COMPARED)).predict(unseen[:100]) for each in (device, None))
    model, fitting = timed(regression, device, len(x))
    scores, predicting = timed(model.predict, unseen)
    accuracy, difference = (scores.argmax(axis=1) == truth).mean(), np.abs(ours - theirs).max()
    print(f"NTK regression on {len(x):,} images on {device}: {fitting:.1f} s to fit, {predicting:.1f} s to predict")
    print(f"  {accuracy:.2%} of {len(unseen):,} test images are right; on a part, NumPy differs by {difference:.0e}")
    return difference < 1e-6 and (not device.accelerated or len(x) < ALL_IMAGES or fitting + predicting < MOST_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--boxes", type=int, default=500_000)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--images", type=int, default=ALL_IMAGES)
    options = parser.parse_args()
    jobs = {"boxes": (boxes, options.boxes), "search": (search, options.seconds), "mnist": (mnist, options.images)}
    if not set(options.jobs) <= jobs.keys():
        parser.error(f"the jobs are {', '.join(jobs)}")
    if "PROVENET_DATA" not in os.environ:
        parser.error("set PROVENET_DATA to the folder that holds vnncomp/ and mnist/")
    try:
        device = read_device(options.device)
    except pn.ProvenetError as error:
        parser.error(str(error))
    met = [job(device, size) for name, (job, size) in jobs.items() if name in (options.jobs or jobs)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
