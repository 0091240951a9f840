"""`check` derives the certificates of the step, Mhaskar, Barron, compositional and manifold networks."""

import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import provenet as pn
from provenet.construct import (
    Smooth,
    barron_network,
    compositional_network,
    manifold_network,
    mhaskar_network,
    step_network,
)
from provenet.network import Layer

LINE = {"x": (0, 1)}
MAKERS = {
    "barron": lambda: barron_network("sin(x)", LINE, 4, samples=100),
    "mhaskar": lambda: mhaskar_network("abs(x - 0.5)", LINE, 3),
    "compositional": lambda: compositional_network({"u": "x^2", "v": "u*x"}, LINE, 0.1),
    "manifold": lambda: manifold_network("x*y", {"t": (0, 1)}, 0.1, embedding={"x": "t", "y": "t^2"}),
    "step": lambda: step_network(5, "softplus"),
}


@cache
def made(kind):
    return MAKERS[kind]()


def with_proof(network, **changes):
    return replace(network, proof=replace(network.proof, **changes))


@pytest.mark.parametrize("kind", MAKERS)
def test_the_saved_certificate_is_derived_again(kind, tmp_path):
    pn.save(network := made(kind), path := tmp_path / "network.safetensors")
    assert pn.check(path) == pn.load(path).certificate == network.certificate


@pytest.mark.parametrize("kind", MAKERS)
def test_a_smaller_bound_or_another_weight_fails(kind):
    network = made(kind)
    with pytest.raises(pn.CheckError, match="below"):
        pn.check(with_proof(network, certificate=replace(network.certificate, upper=0.99 * network.certificate.upper)))
    *hidden, last = network.layers
    with pytest.raises(pn.CheckError):
        pn.check(replace(network, layers=(*hidden, Layer(last.weight, last.bias + 9, "identity"))))


@pytest.mark.parametrize("kind", ["barron", "mhaskar", "compositional", "manifold"])
def test_another_formula_fails_also_if_the_words_are_changed_with_it(kind):
    network = made(kind)
    old, *others = network.proof.trace["formulas"]
    stated = replace(network.certificate, quantity=network.certificate.quantity.replace(f"= {old}", f"= {old} + 9"))
    assert stated != network.certificate
    trace = network.proof.trace | {"formulas": [f"{old} + 9", *others]}
    with pytest.raises(pn.CheckError, match=r"below|add up|further"):
        pn.check(with_proof(network, certificate=stated, trace=trace))


@pytest.mark.parametrize(
    ("kind", "edit", "reason"),
    [
        ("manifold", lambda trace: trace["plan"].update(fitted=1e-9), "further from the target"),
        ("manifold", lambda trace: trace["plan"].update(slack=0.5), "leave the box"),
        ("manifold", lambda trace: trace["parameters"].update(upper=[2.0]), "leave the box"),
        ("manifold", lambda trace: trace["charts"][0].update(radius=1e3), "malformed"),
        ("compositional", lambda trace: trace["vertices"][0].update(span=[0.0, 1.0]), "leave the range"),
        ("barron", lambda trace: trace.update(confidence=0.5), "caveats"),
        ("step", lambda trace: trace.update(n=500), "weights"),
    ],
)
def test_each_part_of_a_recipe_is_verified(kind, edit, reason):
    edit(trace := copy.deepcopy(made(kind).proof.trace))
    with pytest.raises(pn.CheckError, match=reason):
        pn.check(with_proof(made(kind), trace=trace))


def test_a_python_function_and_a_released_file_are_only_recorded():
    released = Path(__file__).parent / "obstacles" / "saved" / "step_version2.safetensors"
    for model in (mhaskar_network(Smooth(np.sin, constant=1), LINE, 3), released):
        with pytest.raises(pn.FileFormatError, match="cannot be derived again"):
            pn.check(model)
    assert pn.load(released).certificate.basis == "assumed"
