"""Exported C: its sizes, speeds and errors against their targets.

    python benchmarks/export_c.py                       # all; co2 needs PROVENET_DATA
    python benchmarks/export_c.py thermistor every-float --keep build/c

The parts are co2, colebrook, thermistor, every-float and trained. They need gcc, arm-none-eabi-gcc and qemu-system-arm.
A rival that is not installed (CoolProp, emx-onnx-cgen) is left out. With --keep, the code stays in that folder and is
not built again. The status is 1 if a target is missed.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cortex_m
import numpy as np

import provenet as pn

FLAGS = ("-O3", "-march=native")
POINTS = 2**16
COLEBROOK = "1/sqrt(f) = -2*log10(k/3.7 + 2.51/(Re*sqrt(f)))"
THERMISTOR = "L = log(1e4*a/(4095-a)); 1/(1.129148e-3 + 2.34125e-4*L + 8.76741e-8*L^3) - 273.15"
HAALAND_C = """
#include <math.h>
#include <stddef.h>
void haaland_many(const float *x, float *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        const float s = -1.8f * log10f(powf(x[2 * i + 1] * (1 / 3.7f), 1.11f) + 6.9f / x[2 * i]);
        y[i] = 1 / (s * s);
    }
}
"""
THERMISTOR_C = """
#include <math.h>
#include <stddef.h>
void formula(const float *x, float *y) {
    const float l = logf(1e4f * x[0] / (4095 - x[0]));
    y[0] = 1 / (1.129148e-3f + l * (2.34125e-4f + 8.76741e-8f * l * l)) - 273.15f;
}
void formula_many(const float *x, float *y, size_t n) { for (size_t i = 0; i < n; i++) formula(x + i, y + i); }
"""
ONE_BY_ONE_C = """
#include <stddef.h>
void NAME(const float *x, float *y);
void one_by_one(const float *x, float *y, size_t n) {
    for (size_t i = 0; i < n; i += STEP) NAME(x + 16 * i, y + 4 * i);
}
"""


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.missed = folder, False

    def row(self, case: str, figure: str, target: str = "", met: bool = True) -> None:
        self.missed |= not met
        print(f"| {case} | {figure} | {target}{'' if met else ': MISSED'} |", flush=True)

    def built(self, name: str, source: object, **options: Any) -> dict[str, Any]:
        """What `build_c` reports. The network is saved too."""
        record = self.folder / f"{name}.json"
        if not record.exists():
            exported = pn.build_c(source, self.folder / f"{name}.c", **options)
            pn.save(exported.built, self.folder / f"{name}.safetensors")
            record.write_text(json.dumps(exported.to_json()))
        return json.loads(record.read_text())

    def source(self, name: str, text: str | None = None) -> Path:
        if text is not None:
            (self.folder / f"{name}.c").write_text(text)
        return self.folder / f"{name}.c"

    def function(self, name: str, *sources: Path, flags: tuple[str, ...] = FLAGS) -> Callable[..., np.ndarray]:
        library = Path(tempfile.mkdtemp(dir=self.folder)) / "library.so"
        subprocess.run(["gcc", *flags, "-shared", "-fPIC", *sources, "-o", library, "-lm"], check=True)
        compiled = getattr(ctypes.CDLL(str(library)), name)

        def call(x: np.ndarray, outputs: int = 1) -> np.ndarray:
            y = np.empty((len(x), outputs), x.dtype)
            compiled(ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(y.ctypes.data), ctypes.c_size_t(len(x)))
            return y

        return call

    def python(self, name: str, x: np.ndarray) -> None:
        """Python evaluates in float64, so the target is the time of `f_many` in float64."""
        network, x = pn.load(self.folder / f"{name}.safetensors"), np.tile(x, (16, 1))
        points = x.astype(float)
        pn.export(network, self.source("twin"), precision="float64")
        single, double = (self.function(f"{each}_many", self.source(each)) for each in (name, "twin"))
        works = (
            lambda: network.evaluate(points, threads=1),
            lambda: network(points),
            lambda: double(points),
            lambda: single(x),
        )
        one, every, of_double, of_single = (nanoseconds(work, len(x)) for work in works)
        figure = (
            f"{one:.1f} ns on one thread and {every:.1f} ns on {os.cpu_count()}; "
            f"`f_many` {of_double:.1f} ns in float64 and {of_single:.1f} ns in float32"
        )
        self.row("The network from Python", figure, "twice `f_many`", one <= 2 * of_double)


def nanoseconds(work: Callable[[], object], points: int, seconds: float = 0.3) -> float:
    """For one point, in the fastest of several runs."""
    work()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e9 * min(times) / points


def uniform(lower: list[float], upper: list[float], count: int = POINTS) -> np.ndarray:
    return np.random.default_rng(0).uniform(lower, upper, (count, len(lower))).astype(np.float32)


def co2(bench: Bench) -> None:
    from scipy.interpolate import RegularGridInterpolator

    path = Path(os.environ["PROVENET_DATA"]) / "tables" / "co2_density.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    rows, x = np.ascontiguousarray(table[:, :2], np.float32), uniform([300, 80], [400, 200])
    for name, precision in (("co2", "float32"), ("co2_int", "int32")):
        made = bench.built(name, path, target="density", tol=1, precision=precision)
        worst = abs(bench.function(f"{name}_many", bench.source(name))(rows)[:, 0] - table[:, 2]).max()
        figure = f"{made['network']['size']} weights; proved {made['error']['upper']:.3f}, at the rows {worst:.3f}"
        bench.row(f"CO2 in {precision}", figure, "1", worst <= made["error"]["upper"] <= 1)

    flash = [cortex_m.sizes(cortex_m.object_file(bench.source("co2"), "m4f", [level]))[0] for level in ("-Os", "-O2")]
    count = cortex_m.run(bench.source("co2"), "co2", x[:500], 1, "m4f").instructions
    figure = f"{flash[0]} B at -Os, {flash[1]} B at -O2; {count:.0f} instructions"
    bench.row("Its code and data on the Cortex-M4F", figure, "2 kB", max(flash) <= 2000)
    integer = cortex_m.object_file(bench.source("co2_int"), "m4f", ["-Os", "-DCO2_INT_NO_FLOAT"])
    floats = len(cortex_m.float_instructions(integer)) + len(cortex_m.dependencies(integer))
    figure = f"{cortex_m.sizes(integer)[0]} B; {floats} float instructions or library calls"
    bench.row("The integer function on the Cortex-M4F", figure, "none", not floats)
    whole = np.ldexp(x[:500], made["bits"]["inputs"]).astype(np.int32)
    for core in ("m3", "m0"):
        fixed = cortex_m.run(bench.source("co2_int"), "co2_int_fixed", whole, 1, core).instructions
        soft = cortex_m.run(bench.source("co2"), "co2", x[:500], 1, core).instructions
        bench.row(f"Instructions on the Cortex-{core.upper()}", f"{fixed:.0f} in int32, {soft:.0f} in software floats")

    many = bench.function("co2_many", bench.source("co2"))
    ours, axes = nanoseconds(lambda: many(x), len(x)), [np.unique(column) for column in table.T[:2]]
    grid = RegularGridInterpolator(axes, table[:, 2].reshape([len(axis) for axis in axes]))
    points = x.astype(float)
    theirs = nanoseconds(lambda: grid(points), len(x))
    figure = f"{ours:.1f} ns against {theirs:.0f} ns: {theirs / ours:.0f} times"
    bench.row("`f_many` against `RegularGridInterpolator`", figure, "10 times", theirs >= 10 * ours)
    if find_spec("CoolProp"):
        from CoolProp.CoolProp import PropsSI

        kelvin, pascal = points[:2000, 0].copy(), 1e5 * points[:2000, 1]
        theirs = nanoseconds(lambda: PropsSI("D", "T", kelvin, "P", pascal, "CO2"), len(kelvin))
        figure = f"{theirs:,.0f} ns: {theirs / ours:,.0f} times"
        bench.row("`f_many` against CoolProp", figure, "500 times", theirs >= 500 * ours)
    bench.python("co2", x)


def colebrook(bench: Bench) -> None:
    made = bench.built("colebrook", COLEBROOK, on=["Re=4e3:1e8", "k=1e-6:0.05"], solve="f=0.005:0.1", rtol=1e-3)
    x = np.clip(np.exp(uniform(np.log([4e3, 1e-6]), np.log([1e8, 0.05]))), [4e3, 1e-6], [1e8, 0.05]).astype(np.float32)
    (reynolds, roughness), root = x.T.astype(float), 8.0
    for _ in range(60):
        root = -2 * np.log10(roughness / 3.7 + 2.51 * root / reynolds)
    many = bench.function("colebrook_many", bench.source("colebrook"))
    haaland = bench.function("haaland_many", bench.source("haaland", HAALAND_C))
    errors = [abs(each(x)[:, 0] * root**2 - 1).max() for each in (many, haaland)]
    figure = f"proved {made['relative']['upper']:.4%}, measured {errors[0]:.4%}; Haaland's {errors[1]:.2%}"
    met = errors[0] <= made["relative"]["upper"] <= 1e-3
    bench.row(f"Colebrook, {made['network']['size']} weights", figure, "0.1%", met)
    ours, theirs = (nanoseconds(lambda each=each: each(x), len(x)) for each in (many, haaland))
    bench.row("`f_many` against Haaland with libm", f"{ours:.1f} ns against {theirs:.1f} ns", "faster", ours < theirs)
    bench.python("colebrook", x)


def _thermistors(bench: Bench) -> dict[str, dict[str, Any]]:
    options: dict[str, Any] = {"thermistor": {}, "thermistor_int": {"precision": "int32"}}
    options["thermistor_fit"] = {"method": "fit"}
    return {name: bench.built(name, THERMISTOR, on="a=100:4000", tol=0.01, **own) for name, own in options.items()}


def thermistor(bench: Bench) -> None:
    made, x, formula = _thermistors(bench), uniform([100], [4000]), bench.source("formula", THERMISTOR_C)
    data = made["thermistor"]["data_bytes"]
    bench.row(f"Thermistor, {made['thermistor']['form']}", f"{data} B of data", "1 kB", data <= 1000)
    whole = np.ldexp(x[:1000], made["thermistor_int"]["bits"]["inputs"]).astype(np.int32)
    for core in ("m4f", "m0"):
        name, function, points = (
            ("thermistor", "thermistor", x[:1000])
            if core == "m4f"
            else ("thermistor_int", "thermistor_int_fixed", whole)
        )
        ours = cortex_m.run(bench.source(name), function, points, 1, core).instructions
        theirs = cortex_m.run(formula, "formula", x[:1000], 1, core).instructions
        case = f"Instructions on the Cortex-{core.upper()}, in {made[name]['precision']}"
        bench.row(case, f"{ours:.0f} against the formula's {theirs:.0f}", "fewer", ours < theirs)
    sources = {name: bench.source(name) for name in ("thermistor", "thermistor_fit", "formula")}
    calls = [bench.function(f"{name}_many", source) for name, source in sources.items()]
    times = [nanoseconds(lambda each=each: each(x), len(x)) for each in calls]
    bench.row("`f_many`", "{:.1f} ns as a table, {:.1f} ns as a fit; the formula {:.1f} ns".format(*times))


def every_float(bench: Bench) -> None:
    """The reference is the formula in float64, whose own error is near 1e-13."""
    made, (first, last) = _thermistors(bench), np.array([100, 4000], np.float32).view(np.uint32).tolist()
    calls = {
        name: [bench.function(f"{name}_many", bench.source(name), flags=flags) for flags in (("-O0",), FLAGS)]
        for name in made
    }
    worst = dict.fromkeys(made, 0.0)
    for start in range(first, last + 1, 2**18):
        x = np.arange(start, min(start + 2**18, last + 1), dtype=np.uint32).view(np.float32)[:, None]
        logarithm = np.log(1e4 * x.astype(float) / (4095 - x.astype(float)))
        true = 1 / (1.129148e-3 + 2.34125e-4 * logarithm + 8.76741e-8 * logarithm * logarithm**2) - 273.15
        for name, both in calls.items():
            worst[name] = float(np.max([worst[name], *(abs(call(x) - true).max() for call in both)]))
    for name, error in worst.items():
        bound, case = made[name]["error"]["upper"], f"{made[name]['form']}, {made[name]['precision']}"
        figure = f"{error:.6f} at worst; proved {bound:.6f}"
        bench.row(f"All {last - first + 1:,} floats: {case}", figure, "0.01", error <= bound <= 0.01)


def _trained_model(path: Path, batch: int) -> None:
    from onnx import TensorProto, helper, numpy_helper, save
    from sklearn.neural_network import MLPRegressor

    x = uniform([-1] * 16, [1] * 16, 2000)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=20, random_state=0).fit(
            x, np.sin(x.reshape(-1, 4, 4).sum(axis=2))
        )
    nodes, constants, value = [], [], "x"
    for index, arrays in enumerate(zip(fitted.coefs_, fitted.intercepts_, strict=True)):
        names = [f"w{index}", f"b{index}"]
        constants += [numpy_helper.from_array(a.astype(np.float32), n) for a, n in zip(arrays, names, strict=True)]
        nodes.append(helper.make_node("Gemm", [value, *names], ["y" if index == 2 else f"z{index}"]))
        if index < 2:
            nodes.append(helper.make_node("Relu", [f"z{index}"], [value := f"h{index}"]))
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, [batch, size])] for n, size in (("x", 16), ("y", 4))]
    graph = helper.make_graph(nodes, "trained", *ends, constants)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def trained(bench: Bench) -> None:
    x, rivals = uniform([-1] * 16, [1] * 16, 2**12), {}
    for batch in (1, 32):
        if not (model := bench.folder / f"emx{batch}.onnx").exists():
            _trained_model(model, batch)
        if find_spec("emx_onnx_cgen"):
            rivals[batch] = bench.source(f"emx{batch}")
            if not rivals[batch].exists():
                command = [sys.executable, "-m", "emx_onnx_cgen", "compile", model, rivals[batch]]
                command += ["--model-name", f"emx{batch}"]
                subprocess.run(command, check=True, capture_output=True)
    exported = pn.export(bench.folder / "emx1.onnx", bench.source("trained"), on=(-1, 1))
    bench.row("A trained 16-64-64-4 network", f"proved within {exported.error.upper:.1e} of the model on [-1, 1]")

    def in_steps(name: str, step: int, flags: tuple[str, ...]) -> Callable[..., np.ndarray]:
        loop = bench.source("loop", ONE_BY_ONE_C.replace("NAME", name).replace("STEP", str(step)))
        return bench.function("one_by_one", loop, bench.source(name), flags=flags)

    for flags in (("-O2",), FLAGS):
        calls = [in_steps("trained", 1, flags), bench.function("trained_many", bench.source("trained"), flags=flags)]
        calls += [in_steps(f"emx{batch}", batch, flags) for batch in rivals]
        assert all(abs(call(x, 4) - calls[0](x, 4)).max() <= exported.error.upper for call in calls)
        one, many, *theirs = (nanoseconds(lambda call=call: call(x, 4), len(x)) for call in calls)
        figure = f"`f` {one:.0f} ns, `f_many` {many:.0f} ns"
        if theirs:
            figure += f"; emx-onnx-cgen {theirs[0]:.0f} ns, or {theirs[1]:.0f} ns in batches of 32"
        met = not theirs or (one <= theirs[0] and many <= min(theirs))
        bench.row(f"With {' '.join(flags)}", figure, "as fast" * bool(theirs), met)


PARTS = {"co2": co2, "colebrook": colebrook, "thermistor": thermistor, "every-float": every_float, "trained": trained}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    print("| Case | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.keep or Path(scratch))
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts or PARTS:
            if name == "co2" and not os.environ.get("PROVENET_DATA"):
                bench.row("CO2", "skipped: `PROVENET_DATA` is not set")
            else:
                PARTS[name](bench)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
