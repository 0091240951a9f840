"""Which labellings intervals and half-planes can give (Examples 14.17 to 14.19). The points are ours.

Each labelling is searched for on its own, and the count is held against `shatters`.
"""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from scipy.optimize import linprog

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting

_PAIR, _TRIPLE = np.array([-0.5, 0.5]), np.array([-0.7, 0.0, 0.7])
_TRIANGLE = np.array([[-0.6, -0.45], [0.6, -0.45], [0.0, 0.6]])
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_SINE_POINTS = 8


def run(setting: Setting) -> Findings:
    figure, axes = panels(2, 2, width=5.0, height=2.7, height_ratios=(1, 3))
    rows, counts, verdicts = [], [], []
    for ax, points in zip(axes, (_PAIR, _TRIPLE, _TRIANGLE, _SQUARE), strict=True):
        kind, found = "intervals" if points.ndim == 1 else "half-spaces", _labellings(points)
        counts.append(sum(each is not None for each in found.values()))
        verdicts.append(pn.analyze.shatters(kind, points))
        _draw(ax, points, found)
        name = "Intervals" if points.ndim == 1 else "Half-planes"
        ax.set_title(f"{name} on {len(points)} points: {counts[-1]} of {len(found)} labellings")
        rows += [
            {"class": kind, "points": len(points), "labels": " ".join(map(str, labels)), "possible": each is not None}
            for labels, each in found.items()
        ]
    figure.supxlabel("Filled points have the label 1. No member of the class gives a red labelling.", fontsize="medium")

    sets = [np.random.default_rng(seed).normal(size=(4, 2)) for seed in setting.seeds(50, 3)]
    most = max(counts[3], *(sum(each is not None for each in _labellings(points).values()) for points in sets))
    shattered = verdicts[3] or any(pn.analyze.shatters("half-spaces", points) for points in sets)
    sine = _sine_shatters(_SINE_POINTS)
    on_line = [pn.analyze.count_labellings((1, 2, 1), np.arange(count)) for count in (3, 4)]
    square = pn.analyze.count_labellings((2, 2, 1), _SQUARE)
    claims = [
        Claim(
            "Intervals shatter two points and not three",
            counts[0] == 4 and counts[1] < 8 and verdicts[:2] == [True, False],
            "VC dimension 2",
            f"{counts[0]} of 4 labellings, and {counts[1]} of 8",
            guaranteed=True,
        ),
        Claim(
            "Half-planes shatter three points and not four",
            counts[2] == 8 and most < 16 and verdicts[2] and not shattered,
            "VC dimension 3",
            f"{counts[2]} of 8 labellings, and at most {most} of 16 on {len(sets) + 1} sets",
            guaranteed=True,
        ),
        Claim(
            "The sign of sin(wx) shatters many points with one parameter",
            sine,
            "infinite VC dimension",
            f"{'all' if sine else 'not all'} {2**_SINE_POINTS} labellings of {_SINE_POINTS} points",
            guaranteed=True,
        ),
        Claim(
            "Two ReLUs shatter the square, and three points on a line but not four",
            square.lower == 16 and on_line[0].lower == 8 and on_line[1].upper < 16,
            "a finite VC dimension (Theorem 14.23)",
            f"proved: {square.lower:.0f} of 16, {on_line[0].lower:.0f} of 8, and at most {on_line[1].upper:.0f} of 16",
        ),
    ]
    return Findings(figure, rows, claims)


def _labellings(points: Any) -> dict[tuple[int, ...], Any]:
    """For each labelling a member of the class that gives it, or None."""
    search = _interval if points.ndim == 1 else _half_plane
    return {labels: search(points, np.array(labels, bool)) for labels in product((0, 1), repeat=len(points))}


def _interval(points: Any, labels: Any) -> Any:
    """Every interval with the points of label 1 holds their hull."""
    low, high = (points[labels].min(), points[labels].max()) if labels.any() else (points.max() + 0.35,) * 2
    return (low, high) if (((low <= points) & (points <= high)) == labels).all() else None


def _half_plane(points: Any, labels: Any) -> Any:
    """(w, b) with the widest margin among those with entries up to 1."""
    signed = np.where(labels, 1, -1)[:, None] * np.column_stack([points, np.ones(len(points))])
    margins = np.column_stack([-signed, np.ones(len(points))])
    plane = linprog([0, 0, 0, -1], margins, np.zeros(len(points)), bounds=(-1, 1)).x[:3]
    return plane if (signed @ plane > 1e-9).all() else None


def _sine_shatters(count: int) -> bool:
    frequencies = [pn.analyze.sine_frequency(labels) for labels in product((0, 1), repeat=count)]
    sines = [lambda x, w=w: np.sin(w * x) for w in frequencies]
    return pn.analyze.shatters(sines, 0.5 ** np.arange(1, count + 1))


def _draw(ax: Any, points: Any, found: dict[tuple[int, ...], Any]) -> None:
    """A small picture for each labelling, four in a row."""
    flat = points.ndim == 1
    places = np.column_stack([points, 0 * points]) if flat else points
    half = np.array([1.2, 0.5 if flat else 1.0])
    corners = half * [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]
    centres = np.array([[k % 4, -(k // 4)] for k in range(len(found))]) * (2 * half + 0.25)
    for centre, member in zip(centres, found.values(), strict=True):
        if member is not None:
            ax.fill(*(centre + _region(member, corners)).T, color="C0", alpha=0.3, linewidth=0)
    colours = np.array(["black" if member is not None else "tab:red" for member in found.values()])
    ax.add_collection(LineCollection(list(centres[:, None] + corners), colors=colours, linewidths=0.7))
    edges = colours.repeat(len(points))
    faces = np.where(np.ravel(list(found)), edges, "white")
    ax.scatter(*(centres[:, None] + places).reshape(-1, 2).T, s=28, c=faces, edgecolors=edges, zorder=3)
    ax.set_aspect("equal", anchor="N")
    ax.set_axis_off()


def _region(member: Any, corners: Any) -> Any:
    """The outline of what has the label 1, within the closed polygon `corners`."""
    if len(member) == 2:
        low, high = member[0] - 0.13, member[1] + 0.13
        return np.array([[low, -0.3], [high, -0.3], [high, 0.3], [low, 0.3]])
    values, outline = corners @ member[:2] + member[2], []
    for p, q, at_p, at_q in zip(corners, corners[1:], values, values[1:], strict=False):
        if at_p >= 0:
            outline.append(p)
        if at_p * at_q < 0:
            outline.append(p + (q - p) * at_p / (at_p - at_q))
    return np.reshape(outline, (-1, 2))
