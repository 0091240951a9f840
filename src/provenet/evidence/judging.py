"""Putting a built network before the independent checker, with the evidence that its file has or with new evidence."""

import base64
import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from provenet.construct.claims.claim import Claim
from provenet.construct.claims.formula import CompiledClaim, FormulaClaim
from provenet.construct.tables.band_claim import BandClaim
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.evidence.texts import as_json
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision

_FITS = ("fit", "table-fit", "polyline")


class Judgement(NamedTuple):
    """The checker confirmed the claim, but for its `unchecked` figures, unless there is an `obstacle`.

    `refutes` says that no evidence could mend the claim. `entry` is new evidence, as a file holds it.
    """

    obstacle: str | None = None
    unchecked: tuple[str, ...] = ()
    refutes: bool = False
    entry: dict[str, Any] | None = None


def is_covered(claim: Claim) -> bool:
    """Whether the checker knows claims of this kind."""
    is_of_mesh = isinstance(claim, BandClaim) and claim.fields is not None
    return isinstance(claim, CompiledClaim) or (claim.kind in _FITS and not is_of_mesh)


def needs_evidence(claim: Claim) -> bool:
    return is_covered(claim) and claim.proof.trace.get("kind") != "polyline"


def judge(claim: Claim, content: bytes, progress: Progress, *, may_derive: bool) -> Judgement:
    """`content` is the claim's file. Evidence is derived if that has none, as in the formats 1 and 2, or it fails.

    Where `save` has already tried in vain, it is not tried again.
    """
    progress("Running the independent checker")
    found, stored = _run(claim, content), claim.proof.evidence or {}
    if not found.obstacle or found.refutes or not needs_evidence(claim) or "missing" in stored:
        return found
    if may_derive:
        return judge_anew(claim, content, progress)
    return found if stored else Judgement("it judges saved files, so save the network and check its file")


def judge_anew(claim: Claim, content: bytes, progress: Progress) -> Judgement:
    from provenet.evidence.trees import Grower

    progress("Writing the evidence")
    try:
        with working_precision():
            evidence = {"trees": {}, **_evidence_of(claim, progress)}
        grower = Grower(claim.proof.trace.get("partition"), progress)
        found = _run(claim, content, evidence=evidence, cover=grower)
    except ProvenetError as obstacle:
        found = Judgement(str(obstacle))
    if found.obstacle:
        return found._replace(entry={"missing": found.obstacle})
    text = json.dumps(evidence | {"trees": grower.trees}, separators=(",", ":"))
    return found._replace(entry={"packed": base64.b64encode(zlib.compress(text.encode(), 9)).decode()})


def _run(claim: Claim, content: bytes, **options: Any) -> Judgement:
    from provenet.checker import CannotJudge, Refuted, Rejected, check_network

    try:
        return Judgement(unchecked=tuple(check_network(content, _rows(claim), **options).unchecked))
    except (CannotJudge, Rejected) as outcome:
        return Judgement(str(outcome), refutes=isinstance(outcome, Refuted))


def _rows(claim: Claim) -> Floats | None:
    rows = claim.known_rows() if isinstance(claim, BandClaim) else None
    return None if rows is None else np.hstack(rows)


def _evidence_of(claim: Claim, progress: Progress) -> dict[str, Any]:
    """All but the trees. What the checker has no rule for is refused here, before any tree is grown in vain."""
    if isinstance(claim, BandClaim):
        return {}
    assert isinstance(claim, FormulaClaim)
    if isinstance(claim, CompiledClaim):
        from provenet.compiler.trace import trace_from_json
        from provenet.evidence.circuit import circuit_evidence

        if (trace := trace_from_json(claim.proof.trace)).jumps:
            raise ProvenetError("the checker has no rule for cases that the compiler has joined")
        return circuit_evidence(trace, claim.box, progress)

    from provenet.evidence.rewrites import limit_rewrites
    from provenet.fit.claim import FitClaim
    from provenet.fit.proof.equation import Equation

    assert isinstance(claim, FitClaim)
    if (unknowns := claim.statement.unknowns) is None:
        return {"rewrites": as_json(limit_rewrites(claim.formula, claim.box)[1])}
    if len(unknowns) > 1 or claim.statement.limits():
        raise ProvenetError("the checker has no rule for several unknowns, or for a limit in an equation")
    return {"sign": Equation(claim.statement.problem()).sign}
