import os
import re
import shutil
import subprocess
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pandas as pd
import pytest

import provenet as pn
from provenet.network import Layer

FILE, COLUMN, CLASS = "<img src=file>.onnx", "<img src=column>$^", '"><script src=class>'
NODE = "the Div at node '</li><img src=node>{{ 7 * 7 }}' was folded"
QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href") or name.startswith("on")]

    def handle_data(self, text):
        self.text += text


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    layers = [Layer([[1, 0], [-1, 0], [1, 1]], None, "relu"), Layer([[0, 1, 0], [1, 0, 0]], None, "identity")]
    path = tmp_path_factory.mktemp("hostile") / (FILE if os.name == "posix" else "model.onnx")
    pn.save(pn.Network(layers, input_names=[COLUMN, "b"], output_names=["west", CLASS], caveats=[NODE]), path)
    x = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    frame = pd.DataFrame({COLUMN: x[:, 0], "b": x[:, 1], "y": np.where(x[:, 0] > 0, CLASS, "west")})
    found = pn.audit(path, on=(-1, 1), data=frame, target="y")
    found.save(path.with_name("report.html"))
    return found, path.with_name("report.html").read_text(encoding="utf-8")


def assert_inert(page):
    assert not page.tags & {"script", "iframe", "object"}
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert all(name in page.text for name in [COLUMN, CLASS, NODE[1:], *[FILE] * (os.name == "posix")])


def test_names_stay_text_and_nothing_is_left_out(hostile):
    page = Page(hostile[1])
    assert_inert(page)
    assert "Skipped" not in page.text
    assert sum(link.startswith("data:image") for link in page.links) == 6


def test_chromium_fetches_nothing(hostile, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("there is no Chromium on PATH")
    # Without the page's policy, which would hide a fetch by blocking it.
    bare, removed = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", hostile[1])
    assert removed == 1
    (tmp_path / "report.html").write_text(bare, encoding="utf-8")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        flags = ["headless", "dump-dom", f"user-data-dir={tmp_path / 'profile'}", *QUIET.split()]
        flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [browser, *(f"--{flag}" for flag in flags), f"http://127.0.0.1:{server.server_port}/report.html"]
        try:
            shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
        finally:
            server.shutdown()
    assert requests == ["/report.html"]
    assert_inert(Page(shown))


def test_a_picture_that_fails_leaves_the_page(hostile, tmp_path, monkeypatch):
    monkeypatch.setattr("provenet.report.audit.images.draw_maps", lambda found: 1 / 0)
    hostile[0].save(tmp_path / "report.html")
    text = Page((tmp_path / "report.html").read_text(encoding="utf-8")).text
    assert "Skipped the picture: it failed with ZeroDivisionError" in text
    assert "Certified accuracy" in text


def test_notebook_displays_escape_names(hostile):
    found = hostile[0]
    for shown, name in ((found.network, CLASS), (found.network, NODE), (found.lipschitz, COLUMN)):
        page = Page(shown._repr_html_())
        assert name in page.text
        assert "table" in page.tags
        assert not page.links
    assert Page(found._repr_html_()).tags == {"iframe"}


def test_a_certificate_is_shown_rounded_outwards():
    text = Page(pn.Certificate(quantity="a third", lower=1 / 3, upper=1 / 3, basis="proved")._repr_html_()).text
    assert "at least3.33333e-01at most3.33334e-01basisproved" in text


def test_the_true_robust_accuracy_lies_between_the_shown_ones(tmp_path):
    net, x = pn.Network([Layer([[-1], [1]], None, "identity")]), np.array([[0.5], [-0.5], [-0.7]])
    pn.audit(net, on=(-1, 1), data=(x, [1, 1, 1]), classes=[0, 1], radius=0.1).save(tmp_path / "report.html")
    assert "0.133.3%33.4%" in Page((tmp_path / "report.html").read_text(encoding="utf-8")).text
