"""The default audit, report included, of one network of each VNN-COMP family, of MNIST and of two CNNs.

    python benchmarks/audit.py [NAME ...] [--cold] [--keep DIR]

It needs $PROVENET_DATA. With --cold, each run starts with an empty Numba cache. The status is 1 if a run overruns the
budget, or skips an analysis that must never be skipped.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import provenet as pn
from provenet.formats.tables.idx import read_idx
from provenet.formats.vnnlib.read import read_vnnlib
from provenet.network import Conv, Layer, MaxPool

BUDGET = 60
NEVER_SKIPPED = {"range", "Lipschitz constant", "robustness", "generalisation"}
# A family's box is the whole range of a pixel, or that of one of its properties.
FAMILIES = {
    "acasxu": ("ACASXU_run2a_1_1_batch_2000", "prop_1"),
    "collins_rul_cnn": ("NN_rul_small_window_20", "if_then_5levels_w20"),
    "eran_sigmoid": ("ffnnSIGMOID__Point_6x200", None),
    "mnistfc": ("mnist-net_256x6", None),
    "rl_benchmarks": ("cartpole", "cartpole_case_safe_14"),
    "test": ("test_nano", "test_nano"),
    "tllverifybench": ("tllBench_n=2_N=M=16_m=1_instance_1_0", "property_N=16_0"),
}


def large_cnn(path: Path, mnist: Path) -> Path:
    """Convolutions of 32 and 64 channels, a pooling and 128 neurons, all random, and a least-squares last layer."""
    random = np.random.default_rng(0)

    def he(*shape: int) -> np.ndarray:
        return random.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))

    windows = np.arange(64 * 24 * 24).reshape(64, 12, 2, 12, 2).transpose(0, 1, 3, 2, 4).reshape(-1, 4)
    layers = [
        Layer(Conv(he(32, 1, 3, 3), (1, 28, 28)), None, "relu"),
        Layer(Conv(he(64, 32, 3, 3), (32, 26, 26)), None, "relu"),
        MaxPool(windows, windows.size),
        Layer(he(128, len(windows)), None, "relu"),
    ]
    images, labels = (read_idx(mnist / f"train-{name}-ubyte.gz")[:1000] for name in ("images-idx3", "labels-idx1"))
    features = pn.Network([*layers, Layer(np.eye(128), None, "identity")])(images / 255)
    layers.append(Layer(np.linalg.lstsq(features, np.eye(10)[labels])[0].T, None, "identity"))
    pn.save(pn.Network(layers, input_shape=(1, 28, 28)), path)
    return path


def small_cnn(path: Path, mnist: Path) -> Path:
    """Two convolutions with poolings and a dense layer, 5,258 weights in all, after a few seconds of training."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    images, labels = (read_idx(mnist / f"train-{name}-ubyte.gz") for name in ("images-idx3", "labels-idx1"))
    x, y = torch.tensor(images[:, None] / np.float32(255)), torch.tensor(labels.astype(int))
    stages = [step for pair in ((1, 8), (8, 16)) for step in (nn.Conv2d(*pair, 3), nn.ReLU(), nn.MaxPool2d(2))]
    model = nn.Sequential(*stages, nn.Flatten(), nn.Linear(400, 10))
    optimiser = torch.optim.Adam(model.parameters(), 6e-3)
    for rows in torch.randint(len(x), (350, 48)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    pn.save(pn.load(model.eval(), input_shape=(1, 28, 28)), path)
    return path


def cases(data: Path, scratch: Path, names: list[str]) -> Iterator[tuple[str, Path, list[str]]]:
    for family, (network, prop) in FAMILIES.items():
        folder, ranges = data / "vnncomp" / family, ["0:1"]
        if prop:
            box = read_vnnlib(folder / "vnnlib" / f"{prop}.vnnlib").cases[0]
            ranges = [f"{float(low)!r}:{float(high)!r}" for low, high in zip(box.lower, box.upper, strict=True)]
        yield family, folder / "onnx" / f"{network}.onnx", [f"--on={each}" for each in ranges]
    digits = ["--pixels=0:1", "--training-size=60000", f"--data={data / 'mnist' / 't10k-images-idx3-ubyte.gz'}"]
    for depth in (2, 6):
        yield f"mnist_256x{depth}", data / "vnncomp" / "mnistfc" / "onnx" / f"mnist-net_256x{depth}.onnx", digits
    for make, file in ((small_cnn, "cnn.onnx"), (large_cnn, "cnn.safetensors")):
        if not names or make.__name__ in names:
            yield make.__name__, make(scratch / file, data / "mnist"), digits


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the reports")
    options, missed = parser.parse_args(), False
    print("| Case | Seconds | CPU seconds | Range / reached | Lipschitz | Certified, attacked at 0.01 | Skipped |")
    with tempfile.TemporaryDirectory() as folder:
        for name, model, arguments in cases(Path(os.environ["PROVENET_DATA"]), Path(folder), options.names):
            if options.names and name not in options.names:
                continue
            report = Path(options.keep or folder, f"{name}.html")
            command = [sys.executable, "-m", "provenet", "audit", model, *arguments, "-o", report, "--json"]
            cache = {"NUMBA_CACHE_DIR": str(Path(folder, name))} if options.cold else {}
            start, before = time.monotonic(), sum(os.times()[2:4])
            run = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | cache)
            seconds, cpu, found = time.monotonic() - start, sum(os.times()[2:4]) - before, json.loads(run.stdout)
            slope, robust = found["lipschitz"], found.get("robustness")
            accuracy = robust and f"{robust['certified_accuracy'][2]:.0%}, {robust['attacked_accuracy'][2]:.0%}"
            accuracy = robust and f"{accuracy} of {robust['points']}"
            excess = max((y["upper"] - y["lower"]) / (np.ptp(y["reached"]) or np.inf) for y in found["range"])
            cells = [
                name,
                f"{seconds:.1f}",
                f"{cpu:.1f}",
                f"{excess:.3g}",
                f"{slope['lower']:.4g} to {slope['upper']:.4g}",
            ]
            print("|", " | ".join([*cells, accuracy or "", ", ".join(found["skipped"])]), "|", flush=True)
            missed |= seconds > BUDGET or not NEVER_SKIPPED.isdisjoint(found["skipped"])
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
