"""The four cases of section 16.2, and Exercise 16.18, on a line. The classes, the data and δ are ours.

The truth is -1 on [-3, -1] and +1 on [1, 3] and on [5, 6]; all other points are nonrelevant. The classifier is the sign
of a ReLU network. `verify` finds an adversarial example to a point of the data (Definition 16.2), or rules one out.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

import provenet as pn
from provenet.experiments.drawing import panels
from provenet.experiments.experiment import Claim, Findings, Setting

_DELTA = 1.0
_Segment = tuple[float, float, int]  # its ends and its true class
_TRUTH: list[_Segment] = [(-3, -1, -1), (1, 3, 1), (5, 6, 1)]
_UNSEEN: list[_Segment] = [(1, 2, 1)]
_SEEN: list[_Segment] = [(-3, -1, -1), (2, 3, 1), (5, 6, 1)]


class _Case(NamedTuple):
    name: str
    exhaustive: bool
    changes: tuple[float, ...]  # where the classifier changes its sign, which is negative on the far left
    bayes: bool
    among: bool  # whether there is an example among the data
    off: bool
    printed: str


_CASES = (
    _Case("(i) Bayes classifier, exhaustive data", True, (0,), True, False, False, "no examples"),
    _Case("(ii) Bayes classifier, data not exhaustive", False, (1.6,), True, False, True, "examples off the data"),
    _Case("(iii) No Bayes classifier, exhaustive data", True, (1.6,), False, True, False, "examples among the data"),
    _Case("(iii) again, wrong only on a far part", True, (0, 4), False, False, False, "none needed (Exercise 16.18)"),
    _Case("(iv) No Bayes classifier, data not exhaustive", False, (1.6, 5.5), False, True, True, "both kinds"),
)


def run(setting: Setting) -> Findings:
    figure, axes = panels(1, len(_CASES), width=8.0, height=1.05, sharex=True)
    rows, claims = [], []
    for ax, case in zip(axes, _CASES, strict=True):
        network = _classifier(case.changes)
        data, elsewhere = (_TRUTH, []) if case.exhaustive else (_SEEN, _UNSEEN)
        wrong = [pn.verify(network, pn.Property.from_arrays([a], [b], [[label]], [0])) for a, b, label in data]
        among, off = (_search(network, data, places) for places in (data, elsewhere))
        found = [[each.witness for each in verdicts if each.result == "sat"] for verdicts in (wrong, among, off)]
        decided = all(each.result in ("sat", "unsat") for each in (*wrong, *among, *off))
        _draw(ax, case, network, data, found[1][:1] + found[2][:1])
        rows.append({"case": case.name, "bayes": not found[0], "among": bool(found[1]), "off": bool(found[2])})
        places = [f"{each[0][0]:.2f} to {each[0][1]:.2f}" if each and each[0] else "none" for each in found[1:]]
        claims.append(
            Claim(
                case.name,
                decided and [bool(each) for each in found] == [not case.bayes, case.among, case.off],
                case.printed,
                f"proved, within {_DELTA:g}: {places[0]} among the data, {places[1]} off them",
                guaranteed=True,
            )
        )
    figure.supxlabel(
        "Bands: the true classes, solid where there are data. Line: the classifier. Arrows: adversarial examples.",
        fontsize="medium",
    )
    return Findings(figure, rows, claims)


def _classifier(changes: tuple[float, ...]) -> pn.Network:
    """A line through one zero, or a tent over two."""
    if len(changes) == 1:
        return pn.Network.from_arrays([([[1], [-1]], [-changes[0], changes[0]]), ([[1, -1]], [0])])
    middle, half = (changes[0] + changes[1]) / 2, (changes[1] - changes[0]) / 2
    return pn.Network.from_arrays([([[1], [-1]], [-middle, middle]), ([[-1, -1]], [half])])


def _search(network: pn.Network, data: list[_Segment], places: list[_Segment]) -> list[pn.Verdict]:
    """For each two segments of one class: is some x right, and some x' wrong, within δ of each other?

    A value of zero counts as both, so that "unsat" covers either convention. A witness is asked to have a margin.
    """
    twice = pn.network.parallel([network, network], shared_inputs=False)
    pair = pn.network.parallel([twice, pn.Network.from_arrays([([[1, -1]], [0])])])
    verdicts = []
    for (a, b, label), (c, d, other) in product(data, places):
        if label == other:
            rows = [[-label, 0, 0], [0, label, 0], [0, 0, 1], [0, 0, -1]]
            loose, strict = (pn.Property.from_arrays([a, c], [b, d], rows, [m, m, _DELTA, _DELTA]) for m in (0, -0.2))
            verdict = pn.verify(pair, loose)
            verdicts.append(verdict if verdict.result == "unsat" else _only_if_sat(pn.verify(pair, strict)))
    return verdicts


def _only_if_sat(verdict: pn.Verdict) -> pn.Verdict:
    return verdict if verdict.result == "sat" else pn.Verdict(result="unknown")


def _draw(ax: Any, case: _Case, network: pn.Network, data: list[_Segment], examples: list[Any]) -> None:
    for segments, alpha in ((_TRUTH, 0.25), (data, 1.0)):
        for a, b, label in segments:
            ax.fill_between([a, b], label - 0.3, label + 0.3, color="C0" if label > 0 else "C1", alpha=alpha, lw=0)
    z = np.linspace(-3.5, 6.5, 1001)
    ax.plot(z, np.where(network(z) >= 0, 1, -1), color="black", linewidth=1)
    for start, end in examples:
        ax.annotate(
            "", (end, 0), (start, 0), arrowprops={"arrowstyle": "-|>", "color": "C3", "shrinkA": 0, "shrinkB": 0}
        )
    ax.set(ylim=(-1.5, 1.5), xlim=(-3.5, 6.5), yticks=[-1, 1])
    ax.set_title(case.name, fontsize="medium", loc="left")
