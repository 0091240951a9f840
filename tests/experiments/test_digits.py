import gzip
import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

import provenet as pn
from provenet.experiments import digits
from provenet.experiments.digits import read_digits

REAL_FILES = digits._FILES
RANDOM = np.random.default_rng(0)
ARRAYS = {
    file.name: RANDOM.integers(0, 10, (6 - number // 2, *file.shape[1:]), np.uint8)
    for number, file in enumerate(REAL_FILES)
}
IMAGES, *_, TEST_LABELS = ARRAYS


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


def write(folder, rename=str, pack=bytes):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in ARRAYS.items():
        (folder / rename(name)).write_bytes(pack(idx(array)))


def read(folder, download=False, report=lambda activity: None):
    found = read_digits(folder, download, report)
    assert all(map(np.array_equal, found, ARRAYS.values()))


@pytest.fixture(autouse=True)
def small_files_and_no_mirrors(monkeypatch, tmp_path):
    files = [digits._File(name, each.shape, hashlib.sha256(idx(each)).hexdigest()) for name, each in ARRAYS.items()]
    monkeypatch.setattr(digits, "_FILES", files)
    monkeypatch.setattr(digits, "_MIRRORS", ())
    monkeypatch.setenv("no_proxy", "*")
    for variable in ("XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "cache"))


@pytest.fixture
def server(monkeypatch):
    """Mirrors on loopback. The first part of an address says how one behaves."""
    asked, finished = [], threading.Event()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            _, kind, name = self.path.split("/")
            asked.append(name)
            array = ARRAYS[name.removesuffix(".gz")]
            body = b"<html>Log in</html>" if kind == "page" else gzip.compress(idx(array + (kind == "other")))
            if kind == "silent":
                finished.wait()
            elif kind == "gone":
                self.send_error(404, "Not Found")
            elif kind != "closed":
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body[:-4] if kind == "short" else body)

        def log_message(self, *_):
            pass

    def use(*kinds):
        monkeypatch.setattr(digits, "_MIRRORS", [f"http://127.0.0.1:{http.server_port}/{kind}/" for kind in kinds])

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(use=use, asked=asked)
        finished.set()
        http.shutdown()


def test_the_real_files_have_the_checksums(data, monkeypatch):
    monkeypatch.setattr(digits, "_FILES", REAL_FILES)
    found = read_digits(data / "mnist", False, lambda activity: None)
    assert [len(each) for each in found] == [60000, 60000, 10000, 10000]
    assert found.test_labels[:5].tolist() == [7, 2, 1, 0, 4]


@pytest.mark.parametrize("inner", ["", "MNIST/raw"])
@pytest.mark.parametrize("dotted", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_files_are_found_as_users_have_them(tmp_path, inner, dotted, packed):
    def rename(name):
        return name.replace("-idx", ".idx" if dotted else "-idx") + ".gz" * packed

    write(tmp_path / inner, rename, gzip.compress if packed else bytes)
    read(tmp_path)


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(pn.FileFormatError, match=r"there is no folder .*`download=True`"):
        read(tmp_path / "none")
    write(tmp_path)
    with pytest.raises(pn.FileFormatError, match="is not a folder"):
        read(tmp_path / IMAGES, download=True)
    (tmp_path / TEST_LABELS).unlink()
    with pytest.raises(pn.FileFormatError, match=f"lacks {TEST_LABELS};"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "words"),
    [(idx(ARRAYS[IMAGES][:2]), r"shape \(2, 28, 28\)"), (idx(ARRAYS[IMAGES] + 1), "checksum"), (b"", "is empty")],
    ids=["fewer", "other", "empty"],
)
def test_other_data_are_refused_and_kept(tmp_path, server, content, words):
    server.use("good")
    (tmp_path / IMAGES).write_bytes(content)
    with pytest.raises(pn.FileFormatError, match=words):
        read(tmp_path, download=True)
    assert (tmp_path / IMAGES).read_bytes() == content and not server.asked


def test_the_cache_is_filled_once_from_the_first_good_mirror(tmp_path, server):
    server.use("other", "good")
    said = []
    read(None, download=True, report=said.append)
    assert {path.name for path in (tmp_path / "cache/provenet/mnist").iterdir()} == {f"{name}.gz" for name in ARRAYS}
    assert any(line.startswith(f"Downloading {IMAGES}: ") for line in said)
    read(None, download=True)
    assert len(server.asked) == 8


def test_only_missing_files_are_fetched(tmp_path, server):
    server.use("good")
    write(tmp_path)
    (tmp_path / TEST_LABELS).unlink()
    read(tmp_path, download=True)
    assert server.asked == [f"{TEST_LABELS}.gz"]


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("other", "checksum"),
        ("short", "cut short"),
        ("page", "not a gzip"),
        ("gone", "Not Found"),
        ("closed", "closed"),
        ("silent", "timed out"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(tmp_path, server, monkeypatch, kind, words):
    server.use(kind)
    if kind == "silent":
        monkeypatch.setattr(digits, "_SILENT_SECONDS", 0.05)
    with pytest.raises(pn.ProvenetError, match=f"cannot download {IMAGES}.*{words}.*offline.*`data=`"):
        read(tmp_path, download=True)
    assert not list(tmp_path.iterdir())


def test_python_can_ask_for_the_download_that_the_messages_name(monkeypatch, tmp_path):
    def refuse(folder, download, progress):
        raise pn.ProvenetError(f"download is {download}")

    with pytest.warns(pn.ProvenetWarning, match="give `data=` or `download=True`"):
        assert pn.reproduce("mnist-dense") == {}
    monkeypatch.setattr("provenet.experiments.digits.read_digits", refuse)
    with pytest.raises(pn.ProvenetError, match="download is True"):
        pn.reproduce("mnist-dense", data=tmp_path, download=True)
