"""Every form of code in every compiler and language, under the sanitizer, and on emulated microcontrollers."""

import platform
import runpy
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from exporters.compiled import (
    STRICT,
    Library,
    grid_table,
    needs_gcc,
    points_in,
    random_network,
    share_used,
    truth,
    values_of,
)

import provenet as pn

cortex_m = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "cortex_m.py")))
needs_qemu = pytest.mark.skipif(not cortex_m.AVAILABLE, reason="arm-none-eabi-gcc or qemu-system-arm is not installed")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are those of x86")
pytestmark = needs_gcc

NETWORKS = {
    "smooth": random_network([2, 3, 3, 3, 1], ["sqrt", "isru", "square"], 1),
    "dense": random_network([5, 18, 9, 2], ["tanh", "relu"]),
    "sparse": random_network([2, 70, 8, 1], ["leaky_relu", "softplus"], density=0.25),
    "polyline": random_network([1, 9, 2], "relu"),
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("forms"), {}
    for name, model in {**NETWORKS, "grid": pn.build(grid_table(), target=["u", "v"])}.items():
        on = None if name == "grid" else (0.5, 2)
        variants = {"": {}, "_int": {"precision": "int32"}, "_wide": {"precision": "float32-io", "gradient": True}}
        for suffix, options in variants.items():
            found[name + suffix] = pn.export(model, folder / f"{name}{suffix}.c", on, **options)
    # As one unit, which also shows that they share no name.
    (folder / "all.c").write_text("".join(f'#include "{name}.c"\n' for name in found))
    return found, folder


@pytest.mark.parametrize(
    "command",
    [
        "gcc -std=c99 -O2",
        "g++ -x c++ -std=c++11",
        "g++ -x c++ -include cmath",
        "clang -std=c99",
        "clang++ -x c++ -include cmath",
    ],
)
def test_no_compiler_warns(exports, command):
    if not shutil.which(command.split()[0]):
        pytest.skip("the compiler is not installed")
    found, folder = exports
    # Only the optimiser of gcc warns, and clang speaks of unused functions in the main file alone.
    output = ["-c", "-o", folder / "all.o"] if "-O2" in command else ["-fsyntax-only"]
    sources = [each.files[0] for each in found.values()] if command == "clang -std=c99" else [folder / "all.c"]
    run = subprocess.run([*command.split(), *STRICT, *output, *sources], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-ffast-math", "fast-math"),
        ("-Ofast", "fast-math"),
        ("-ffinite-math-only", "fast-math"),
        ("-fsingle-precision-constant", "needs_double_constants"),
        pytest.param("-mfpmath=387", "excess precision", marks=on_x86),
    ],
)
def test_flags_that_void_the_proof_stop_the_compilation(exports, flags, words):
    run = subprocess.run(
        ["gcc", flags, "-fsyntax-only", exports[0]["smooth_wide"].files[0]], capture_output=True, text=True
    )
    assert run.returncode and words in run.stderr


def test_no_argument_causes_undefined_behaviour(exports):
    found, folder = exports
    calls = []
    for name, exported in found.items():
        calls += [f"{name}_many(x, y, 33);", f"{name}(x, x);"]
        calls += [f"{name}_fixed(whole, whole + 5);"] * (exported.precision == "int32")
        calls += [f"{name}_gradient(x, y, y + 5);"] * (exported.precision == "float32-io")
    (folder / "wild.c").write_text(
        '#include "all.c"\n#include <math.h>\n#include <stdlib.h>\nint main(void) {\n'
        "const float odd[] = {NAN, INFINITY, -INFINITY, 0, 1e-44f, -3e38f, 0.5f, 2};\n"
        "const int32_t ends[] = {INT32_MIN, INT32_MAX, 0, -1};\n"
        "for (int round = 0; round < 300; round++) {\n"
        "float x[165], y[66]; int32_t whole[7];\n"
        "for (int i = 0; i < 165; i++) x[i] = rand() % 2 ? odd[rand() % 8] : rand() * 3.0f / RAND_MAX - 1;\n"
        "for (int i = 0; i < 5; i++) whole[i] = rand() % 2 ? ends[rand() % 4] : rand() / 3 - RAND_MAX / 16;\n"
        + " if (!isfinite(y[0])) return 3;\n".join(calls)
        + "}}"
    )
    flags = ["-fsanitize=undefined,float-cast-overflow,float-divide-by-zero,bounds-strict", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *flags, folder / "wild.c", "-o", folder / "wild", "-lm"], check=True)
    run = subprocess.run([folder / "wild"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


@on_x86
@pytest.mark.parametrize(("name", "instruction"), [("smooth", "vsqrtps"), ("dense", "vdivps")])
def test_gcc_vectorises_many_points_without_further_flags(exports, name, instruction):
    command = ["gcc", "-O3", "-mavx2", "-S", "-o", "-", exports[0][name].files[0]]
    assembly = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert any(instruction in line and "ymm" in line for line in assembly.splitlines())
    assert "sqrtf" not in assembly


@needs_qemu
@pytest.mark.parametrize("name", ["smooth", "dense", "polyline"])
def test_the_bound_holds_on_a_cortex_m4f(exports, name):
    exported = exports[0][name]
    x = points_in(exported.error.domain, 30)
    run = cortex_m.run(exported.files[0], name, x.astype(np.float32), len(exported.outputs), "m4f")
    assert 0 < share_used(exported, run.outputs.astype(float), truth(values_of(NETWORKS[name]), x)) <= 1


@needs_qemu
@pytest.mark.parametrize(("name", "core"), [("smooth_int", "m0"), ("grid_int", "m0"), ("sparse_int", "m3")])
def test_fixed_point_gives_the_same_integers_on_a_cortex_m(exports, name, core):
    exported = exports[0][name]
    whole = np.ldexp(points_in(exported.error.domain, 30), exported.input_bits).astype(np.int32)
    run = cortex_m.run(exported.files[0], f"{name}_fixed", whole, len(exported.outputs), core)
    assert np.array_equal(run.outputs, Library(exported).fixed(whole)) and len(np.unique(run.outputs)) > 10


@needs_qemu
def test_firmware_needs_no_library_no_variable_and_in_fixed_point_no_float(exports):
    found, _ = exports
    floating = cortex_m.object_file(found["smooth"].files[0], "m4f", ["-Os", *STRICT])
    assert cortex_m.float_instructions(floating) and not cortex_m.dependencies(floating)
    assert cortex_m.sizes(floating)[0] < 1000 and cortex_m.sizes(floating)[1] == 0
    integer = cortex_m.object_file(found["smooth_int"].files[0], "m4f", ["-Os", "-DSMOOTH_INT_NO_FLOAT", *STRICT])
    assert not cortex_m.float_instructions(integer) and not cortex_m.dependencies(integer)
