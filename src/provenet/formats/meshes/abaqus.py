"""The nodes and elements of an Abaqus or CalculiX deck. meshio miscounts the nodes of beams, and stops at a comment."""

import re
from pathlib import Path

import numpy as np

from provenet.formats.meshes.source import Block, Source

_SHEETS = {"3": "triangle", "4": "quad", "6": "triangle6", "8": "quad8", "9": "quad9"}
_SOLIDS = {"4": "tetra", "5": "pyramid", "6": "wedge", "8": "hexahedron", "10": "tetra10", "15": "wedge15"}
_SOLIDS |= {"20": "hexahedron20", "27": "hexahedron27"}
_INCLUDED = re.compile(r'(?im)^(?:\*include\b|(\*(?:node|element)\s*,))(.*?)input\s*=\s*"?([^,"\n]+)"?(.*)')
_REFUSED = {
    r"(?s)^\*(instance|part)\b.*^\*\1\b": "several parts or instances",
    r"^\*(?:instance|system)\b.*\n\s*[^*\s]|^\*node *,.*system *= *[cs]": "nodes that are moved or not Cartesian",
    r"^\*(?:ngen|nfill|ncopy|nmap|elgen|elcopy)\b": "nodes or elements that are generated, not listed",
}


def read_abaqus(path: Path) -> Source:
    deck = _deck(path).lower()
    for pattern, part in _REFUSED.items():
        if re.search(pattern, deck, re.MULTILINE):
            raise NotImplementedError(part)
    nodes = [row for lines in _sections(deck, "node") for row in _rows(lines[1])]
    index = {int(row[0]): k for k, row in enumerate(nodes)}
    if len(index) < len(nodes):
        raise NotImplementedError("several *NODE lines with one number")
    points = np.array([[float(text.replace("d", "e") or 0) for text in [*row, "", ""][1:4]] for row in nodes])
    blocks, count = [], 0
    for options, lines in _sections(deck, "element"):
        kind, size = _shape(re.findall(r"\btype\s*=\s*(\w+)", options)[0])
        # A beam may end with a node that only orients it, and a solid may run over several lines.
        rows = [row[: size + 1] if kind.startswith("line") else row for row in _rows(lines)]
        cells = np.array([int(text) for row in rows for text in row if text]).reshape(-1, size + 1)[:, 1:]
        blocks.append(Block(kind, np.vectorize(index.__getitem__, [int])(cells), count + np.arange(len(cells))))
        count += len(cells)
    return Source(points, blocks, {}, [])


def _deck(path: Path) -> str:
    """The text without comments, and with the files that it includes. Only names and comments are not ASCII."""
    text = re.sub(r"(?m)^[ \t]*\*\*.*\n?|^[ \t]+", "", path.read_text("utf-8-sig", "replace"))
    return _INCLUDED.sub(lambda m: f"{m[1] + m[2] + m[4] if m[1] else ''}\n{_deck(path.parent / m[3].strip())}", text)


def _sections(deck: str, keyword: str) -> list[tuple[str, str]]:
    return re.findall(rf"(?m)^\*{keyword}[ \t]*(,.*)?$([^*]*)", deck)


def _rows(lines: str) -> list[list[str]]:
    return [[text.strip() for text in line.split(",")] for line in lines.splitlines() if line.strip()]


def _shape(element: str) -> tuple[str, int]:
    """meshio's name for a type of element, and its number of nodes."""
    if beam := re.match(r"(?:b|pipe)[23]([123])|(?:t[23]|dc1)d([23])", element):
        return ("line3", 3) if beam[1] == "2" or beam[2] == "3" else ("line", 2)
    if sheet := re.match(r"(?:cps|cpeg?|[ad]?cg?ax|[ad]c2d|[mr]3d|d?s|stri)([34689])", element):
        return _SHEETS[sheet[1]], int(sheet[1])
    if solid := re.match(r"[ad]?c3d([4568]|10|15|20|27)", element):
        return _SOLIDS[solid[1]], int(solid[1])
    raise NotImplementedError(f"elements of type {element.upper()}")
