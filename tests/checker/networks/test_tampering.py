import numpy as np
import pytest
from checker.networks.forgery import COMPILED
from checker.networks.tampering import EDITS, bound, forge, is_false, tamper


@pytest.mark.parametrize("name", COMPILED)
def test_a_built_network_passes_and_no_false_claim_does(name, built):
    original, rng = built(name), np.random.default_rng(list(COMPILED).index(name))
    assert original.status() == 0
    assert not is_false(original, original.certificate["witness"] or original.certificate["domain"]["lower"])
    assert forge(original, bound, rng).status() == 1
    edits = [EDITS[i] for i in rng.choice(len(EDITS), 3, replace=False)]
    statuses = dict(tamper(original, rng, edits))
    assert 0 not in statuses.values(), statuses


def test_new_trees_are_found_for_a_true_claim(built):
    file = built("root")
    file.evidence["trees"] = {}
    assert (file.status(), file.status_with_new_trees()) == (1, 0)


def test_the_evidence_of_one_network_does_not_serve_another(built):
    file = built("convex")
    file.evidence = built("relative").evidence
    assert file.status_with_new_trees() == 1
