"""A device against two cores in boxes bounded per second, and NTK regression on MNIST.

    python benchmarks/gpu.py [boxes] [search] [neurons] [mnist] [--device cuda] [--boxes N] [--seconds S] [--images N]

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
from provenet.formats.vnnlib.read import parse_vnnlib, read_vnnlib
from provenet.numerics.devices.device import Device, read_device

CORES, LEAST_RATIO = 2, 30
ALL_IMAGES, MOST_SECONDS = 60_000, 60
# NumPy's rate is steady long before a GPU is full.
MOST_BOXES_ON_CORES, IMAGES_COMPARED = 20_000, 1000
# The least first output that samples of the network's whole domain show is -0.034.
LEAST_SCORE = -0.06


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def instance(family: str, network: str, prop: str):
    folder = Path(os.environ["PROVENET_DATA"], "vnncomp", family)
    (network_file,), (prop_file,) = (folder / "onnx").glob(network), (folder / "vnnlib").glob(prop)
    return pn.load(network_file), read_vnnlib(prop_file)


def report(job: str, ours: float, on_cores: float, device: Device) -> bool:
    print(f"{job}: {ours:,.0f} a second on {device}, {on_cores:,.0f} on {CORES} cores, {ours / on_cores:.2f}x")
    return not device.accelerated or ours >= LEAST_RATIO * on_cores


def boxes(device: Device, count: int) -> bool:
    network, prop = instance("acasxu", "*_3_3_*", "prop_2.*")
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
    fast = report("ACAS Xu, boxes bounded by CROWN", count / seconds, len(few) / theirs_seconds, device)
    print(f"  the bounds differ by {difference:.0e}")
    for size in (1, 100, 1000):
        times = [min(timed(pn.bounds, network, ends[:size], device=on)[1] for _ in range(3)) for on in (device, None)]
        print(f"  a call with {size:,}: {1000 * times[0]:.1f} ms, and {1000 * times[1]:.1f} ms in NumPy")
    return fast and difference < 1e-8


def race(job: str, network, prop, device: Device, seconds: float) -> tuple[bool, bool]:
    """Whether the device meets the target, and whether the verdicts agree. A first, short search compiles the loops."""
    verdicts = []
    for each in (device, None):
        pn.verify(network, prop, timeout=min(seconds, 2), threads=CORES, device=each)
        verdicts.append(pn.verify(network, prop, timeout=seconds, threads=CORES, device=each))
    if not all(each.branches for each in verdicts):
        sys.exit("the search did not get as far as branching; give it more --seconds")
    fast = report(job, *(each.branches / each.seconds for each in verdicts), device)
    print("  " + " and ".join(f"{v.result} after {v.seconds:.2f} s and {v.branches:,} parts" for v in verdicts))
    return fast, len({each.result for each in verdicts} - {"timeout"}) < 2


def search(device: Device, seconds: float) -> bool:
    """The first search is among the longest of the competition's, and still too short to fill a GPU."""
    network, prop = instance("acasxu", "*_3_3_*", "prop_2.*")
    _, agree = race("ACAS Xu property 2, boxes in branch and bound", network, prop, device, seconds)
    whole = instance("acasxu", "*_3_3_*", "prop_7.*")[1].cases[0]
    text = "".join(f"(declare-const {name}_{i} Real)" for name in "XY" for i in range(5))
    for i, (low, high) in enumerate(zip(whole.lower, whole.upper, strict=True)):
        text += f"(assert (>= X_{i} {float(low):.9f})) (assert (<= X_{i} {float(high):.9f}))"
    prop = parse_vnnlib(f"{text} (assert (<= Y_0 {LEAST_SCORE}))")
    return all([agree, *race("ACAS Xu on all inputs, boxes in branch and bound", network, prop, device, seconds)])


def neurons(device: Device, seconds: float) -> bool:
    """It has no target. The time includes tuning and refining the neurons' bounds, whose parts are not counted."""
    network, prop = instance("mnistfc", "*256x4*", "prop_4_0.05.*")
    return race("mnistfc, parts in branch and bound on the neurons", network, prop, device, seconds)[1]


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
    jobs = {
        "boxes": (boxes, options.boxes),
        "search": (search, options.seconds),
        "neurons": (neurons, options.seconds),
        "mnist": (mnist, options.images),
    }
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
