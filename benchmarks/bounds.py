"""Bounds beside auto_LiRPA's published margins, and a trained network's error against Franke's function.

    python benchmarks/bounds.py [margins] [franke] [--every N]

The margins need $PROVENET_DATA, and the training needs torch. The status is 1 if a target is missed.
"""

import argparse
import csv
import os
import sys
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from peers.jobs.franke import FRANKE

import provenet as pn
from provenet.formats.vnnlib.read import read_vnnlib
from provenet.formula.parser import parse
from provenet.formula.sampling import sample

METHODS = {"ibp": "intervals", "crown": "crown", "alpha-crown": "optimised"}
FLOAT32_NOISE = 1e-4


def least_margin(network: pn.Network, path: Path, method: str) -> float:
    (case,) = read_vnnlib(path).cases
    rows = np.zeros((len(case.clauses), network.outputs))
    for row, (constraint,) in zip(rows, case.clauses, strict=True):
        for index, weight in constraint.outputs:
            row[index] = weight
    box = list(zip(case.lower, case.upper, strict=True))
    # auto_LiRPA leaves the model's rounding out too.
    return pn.bounds(network, box, method=method, combine=rows, arithmetic="exact").lower.min()


def margins(every: int) -> bool:
    folder, load = Path(os.environ["PROVENET_DATA"], "vnncomp", "mnistfc"), cache(pn.load)
    by_method = defaultdict(list)
    with (folder / "auto_lirpa_bounds.csv").open() as file:
        for row in csv.DictReader(file):
            by_method[METHODS[row["method"].lower()]].append(row)
    print("| Method | Instances | Looser | Tighter | Proved | auto_LiRPA proves | Seconds each |\n|---|" + "--:|" * 6)
    met = True
    for method, rows in by_method.items():
        rows, start = rows[::every], time.process_time()
        ours = np.array([least_margin(load(folder / row["onnx"]), folder / row["vnnlib"], method) for row in rows])
        theirs = np.array([float(row["least_margin"]) for row in rows])
        lead = (ours - theirs) / np.maximum(1, np.abs(theirs))
        counts = [lead < -FLOAT32_NOISE, lead > FLOAT32_NOISE, ours > 0, theirs > 0]
        seconds = (time.process_time() - start) / len(rows)
        print(f"| {method} | {len(rows)} | {' | '.join(str(c.sum()) for c in counts)} | {seconds:.2f} |", flush=True)
        for index in np.flatnonzero(counts[0]):
            print(f"looser: {rows[index]} against {ours[index]}", file=sys.stderr)
        met &= not counts[0].any() and counts[2].sum() >= counts[3].sum()
    return met


def franke() -> bool:
    import torch

    x = np.random.default_rng(0).uniform(-0.03, 1.03, (40_000, 2))
    inputs, targets = torch.tensor(x).float(), torch.tensor(sample(parse(FRANKE, ("x", "y")).outputs, x)).float()
    print("\n| 2-64-64-1 | Error at least | Error at most | Method | Seconds |\n|---|--:|--:|---|--:|")
    met = True
    for activation in (torch.nn.ReLU, torch.nn.Tanh):
        torch.manual_seed(0)
        hidden = [module for n in (2, 64) for module in (torch.nn.Linear(n, 64), activation())]
        model = torch.nn.Sequential(*hidden, torch.nn.Linear(64, 1))
        # The first layer's bends start inside the square.
        model[0].weight.data *= 4
        model[0].bias.data = -(model[0].weight.data * torch.rand(64, 2)).sum(axis=1)
        adam = torch.optim.Adam(model.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 0.01, total_steps=20_000)
        for _ in range(20_000):
            batch = torch.randint(len(x), (512,))
            adam.zero_grad()
            torch.mean((model(inputs[batch]) - targets[batch]) ** 2).backward()
            adam.step()
            schedule.step()
        network, start = pn.load(model), time.perf_counter()
        error = pn.check(network, FRANKE, on={"x": (0, 1), "y": (0, 1)}, gap=0.01)
        seconds = time.perf_counter() - start
        print(f"| {activation.__name__} | {error.lower:.4e} | {error.upper:.4e} | {error.method} | {seconds:.1f} |")
        met &= error.upper <= 1.01 * error.lower and seconds < 30
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["margins", "franke"])
    parser.add_argument("--every", type=int, default=1, help="take every N-th instance")
    options = parser.parse_args()
    met = [margins(options.every) if part == "margins" else franke() for part in options.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
