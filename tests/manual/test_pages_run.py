"""Every Python block and every `provenet` command of the README and the manual runs, page by page and in order.

`<!-- not run: REASON -->` before a block leaves it out, and `<!-- file: NAME -->` saves it as a file. After
`<!-- status: 1 -->` its commands must exit with that. A `console` block must print what it shows, and so must
Python with `>>>`.
"""

import doctest
import io
import re
import shutil
import socket
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from manual import inputs
from manual.blocks import blocks

from provenet.cli import main

ROOT = Path(__file__).parents[2]
# The Python reference holds signatures, and docstrings whose examples run with their modules.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TOO_MUCH = re.compile(r"://|--download|download=|--scheduler|cuda|--all\b")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    inputs.write_files(folder)
    return folder


@pytest.fixture
def run_page(files, tmp_path, monkeypatch):
    """Run the text of a page in a folder of its own, cut off from the network."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "reader"))

    def refuse(*_):
        pytest.fail("an example of the manual opened a connection")

    for owner, name in [(socket.socket, "connect"), (socket.socket, "connect_ex"), (socket, "getaddrinfo")]:
        monkeypatch.setattr(owner, name, refuse)

    def run(text, title="page"):
        names = inputs.names()
        for block in blocks(text):
            run_block(block, names, title)

    return run


def run_block(block, names, title):
    where = f"{title}, line {block.line}"
    if block.mark == "file":
        Path(block.note).write_text(block.text, encoding="utf-8")
    if block.mark in ("file", "not run") or not (block.is_python or block.commands):
        return
    code = re.sub(r"(?m)(^| )# .*", "", block.text) if block.is_python else str(block.commands)
    assert not TOO_MUCH.search(code), f"{where} needs <!-- not run: REASON --> before it"
    if block.is_python and block.text.startswith(">>>"):
        session = doctest.DocTestParser().get_doctest(block.text, names, title, title, block.line)
        assert doctest.DocTestRunner(verbose=False).run(session, clear_globs=False).failed == 0, where
        names.update(session.globs)
    elif block.is_python:
        exec(compile("\n" * block.line + block.text, title, "exec"), names)
    else:
        with redirect_stdout(io.StringIO()) as printed:
            for arguments in block.commands:
                assert main(arguments) == int(block.note or 0), f"{where}: {arguments}"
        if block.language == "console":
            assert printed.getvalue() == re.sub(r"(?m)^\$ .*\n", "", block.text), where


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, run_page):
    text = page.read_text(encoding="utf-8")
    assert 2 * len(blocks(text)) == len(re.findall(r"(?m)^ *```", text)), "a block was not recognised"
    run_page(text, page.name)


@pytest.mark.parametrize(
    "block",
    [
        "```python\nassert net.inputs == 3\n```",
        "```python\n>>> net.inputs\n3\n```",
        "```\nprovenet check missing.onnx\n```",
        "```sh\nOMP_NUM_THREADS=1 provenet check f.onnx \\\n  --no-such-option\n```",
        "```console\n$ provenet --version\nprovenet 0\n```",
        "```python\ndevice = 'cuda'\n```",
        "```sh\nprovenet check f.onnx --help --device cuda\n```",
    ],
)
def test_a_wrong_example_fails_unless_it_is_marked(block, run_page):
    with pytest.raises(AssertionError):
        run_page(block)
    run_page(f"<!-- not run: it is wrong -->\n{block}")


def test_an_example_cannot_connect(run_page):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.listen()
        with pytest.raises(pytest.fail.Exception, match="opened a connection"):
            run_page(f"```python\nimport socket\nsocket.create_connection({server.getsockname()})\n```")
