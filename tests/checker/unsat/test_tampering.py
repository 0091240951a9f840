import numpy as np
import pytest
from checker.unsat.tampering import FAMILIES, proved_instance, tamper


@pytest.mark.parametrize("seed", range(len(FAMILIES)))
def test_the_verifiers_proof_passes_and_no_false_claim_does(seed, tmp_path):
    rng = np.random.default_rng(seed)
    instance, tensors = proved_instance(rng, FAMILIES[seed], tmp_path)
    statuses = dict(tamper(instance, tensors, rng, tmp_path))
    assert 0 not in statuses.values(), statuses
    assert statuses["weight"] == statuses["bound"] == 1
