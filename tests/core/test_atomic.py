import os
import signal
import stat
import subprocess
import sys

import pytest

from provenet import FileFormatError
from provenet.core.atomic import replacing, require_apart

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and signals")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("before", [0o600, 0o640, 0o664, 0o755])
def test_the_mode_is_kept_and_the_scratch_file_is_private(tmp_path, before):
    path = tmp_path / "f.txt"
    path.touch()
    path.chmod(before)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert mode(scratch) == 0o600
    assert (mode(path), path.read_text()) == (before, "new")


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "new") as scratch:
        scratch.write_text("new")
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")


def test_a_protected_file_is_kept(tmp_path):
    path = tmp_path / "f.txt"
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(FileFormatError, match="write-protected"), replacing(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "old"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert os.read(reader, 10) == b"new" and path.is_fifo()
    os.close(reader)


def test_sigterm_leaves_no_scratch_file_in_a_users_program(tmp_path):
    script = """
import pathlib, signal
from provenet.core.atomic import replacing
with replacing(pathlib.Path("f.txt")) as scratch:
    scratch.write_text("half")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_an_output_is_no_input_under_any_name(tmp_path):
    model, hard, soft, new = (tmp_path / name for name in ("model", "hard", "soft", "new"))
    model.touch()
    os.link(model, hard)
    soft.symlink_to(model)
    for output in (model, hard, soft, f"{tmp_path}/./model"):
        with pytest.raises(FileFormatError, match="would replace the input"):
            require_apart([None, output], ["x^2", 3, model])
    with pytest.raises(FileFormatError, match="two outputs"):
        require_apart([new, f"{tmp_path}/./new"], [])
    require_apart([new, os.devnull, os.devnull], [model, new])
