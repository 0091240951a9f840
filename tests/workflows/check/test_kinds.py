import sys
from dataclasses import replace
from pkgutil import resolve_name
from subprocess import run

import pytest

import provenet as pn
from provenet.construct.claims.kinds import KINDS, claim_of


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind])
def test_each_class_saves_the_kind_that_loads_it(kind):
    assert resolve_name(KINDS[kind]).kind == kind


@pytest.mark.parametrize("kind", ["later", ["mesh"]])
def test_a_network_with_an_unknown_kind_of_proof_is_usable_but_not_proved(kind, tmp_path):
    network = pn.build("x^2", "0:1", 0.1).network
    pn.save(replace(network, proof=replace(network.proof, trace={"kind": kind})), tmp_path / "f.onnx")
    loaded = pn.load(tmp_path / "f.onnx")
    assert (loaded.certificate.basis, claim_of(loaded).classifies) == ("assumed", False)
    with pytest.raises(pn.FileFormatError, match="upgrade provenet"):
        pn.check(loaded)


def test_reading_a_formulas_claim_loads_no_prover():
    code = "import sys, provenet.construct.claims.formula; sys.exit('provenet.compiler' in sys.modules)"
    assert run([sys.executable, "-c", code], check=False).returncode == 0
