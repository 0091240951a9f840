import os
import signal
import subprocess
import sys
import time

import pytest

import provenet as pn

COMMAND = [sys.executable, "-m", "provenet"]
BUILD = ["build", "x^2", "--on", "x=0:1", "--tol", "1e-2"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and device files")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize("arguments", [["--version"], ["--help"], BUILD])
def test_a_full_standard_output_is_an_error_in_one_line(arguments):
    with open("/dev/full", "w") as full:
        ended = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert ended.returncode == 2
    assert ended.stderr == "error: cannot write to standard output: No space left on device\n"


@posix
@pytest.mark.parametrize("arguments", [["--help"], BUILD])
def test_a_closed_pipe_is_not_a_failed_check(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


def failing_with(monkeypatch, action):
    monkeypatch.setattr("provenet.cli.app.run", lambda arguments: action())


def test_running_out_of_memory_is_an_error_in_one_line(run, monkeypatch):
    failing_with(monkeypatch, lambda: bytearray(2**60))
    assert run("build") == (2, "", "error: there is not enough memory for this job\n")


@pytest.mark.parametrize(
    "arguments",
    [
        [*BUILD, "-o", "?.onnx"],
        [*BUILD, "--plot", "?.png"],
        ["build", "?.csv", "--target", "y"],
        ["build", "?.msh", "--target", "y"],
        ["check", "?.onnx"],
        ["eval", "f.onnx", "?.csv"],
        ["eval", "f.onnx", "x.csv", "-o", "?.csv"],
        ["regions", "f.onnx", "--on", "0:1", "-o", "?.json"],
        ["verify", "f.onnx", "?.vnnlib"],
        ["audit", "f.onnx", "--on", "0:1", "-o", "?.html"],
        ["train", "?.csv", "--target", "y"],
        ["reproduce", "square", "-o", "?"],
    ],
)
def test_a_name_too_long_for_the_file_system_is_refused(run, tmp_path, arguments):
    pn.save(pn.Network.from_arrays([([[1]], [0])]), "f.onnx")
    (tmp_path / "x.csv").write_text("0.5\n")
    status, _, err = run(*(word.replace("?", "n" * 300) for word in arguments))
    assert status == 2 and "too long" in err and "Traceback" not in err


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_unwinds_the_command(run, monkeypatch, tmp_path, name):
    from provenet.core.atomic import replacing

    number = getattr(signal, name)
    before = signal.signal(number, signal.default_int_handler)

    def write():
        with replacing(tmp_path / "out.txt"):
            signal.raise_signal(number)

    failing_with(monkeypatch, write)
    try:
        assert run("build") == (128 + number, "", "")
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert not list(tmp_path.iterdir())


@posix
def test_a_signal_that_a_finaliser_swallows_still_ends_the_command(run, monkeypatch):
    class Swallows:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def work():
        Swallows()
        for _ in range(1000):
            time.sleep(0.01)

    failing_with(monkeypatch, work)
    assert run("build") == (143, "", "")


@posix
@pytest.mark.parametrize("module", ["click", "numpy", "flint"])
def test_ctrl_c_while_a_library_loads_prints_nothing(module):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Interrupting:
    def find_spec(self, name, *rest):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as extension modules report it") from None
sys.meta_path.insert(0, Interrupting())
from provenet.cli import main
sys.exit(main({BUILD!r}))
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (130, b"", b"")


def test_no_text_steers_the_terminal(run, monkeypatch):
    def talk():
        print("a\x1b[2J\x9b\u202eb\tc\rd")
        raise pn.ProvenetError("\x1b]0;title\x07")

    failing_with(monkeypatch, talk)
    assert run("build") == (2, "a\\x1b[2J\\x9b\\u202eb\tc\\rd\n", "error: \\x1b]0;title\\x07\n")


def test_regions_do_not_replace_an_input(run, tmp_path):
    pn.save(pn.Network.from_arrays([([[1]], [0])]), "f.onnx")
    model = (tmp_path / "f.onnx").read_bytes()
    (tmp_path / "ends.json").write_text("0\n1\n")
    os.link("f.onnx", "link.json")
    for domain, output in ((["--segment", "ends.json"], "ends.json"), (["--on", "0:1"], "link.json")):
        status, _, err = run("regions", "f.onnx", *domain, "-o", output)
        assert status == 2 and "would replace the input" in err
    assert (tmp_path / "ends.json").read_text() == "0\n1\n" and (tmp_path / "link.json").read_bytes() == model
