"""`provenet check MODEL PROPERTY PROOF`: the independent checker, on the evidence of an unsat."""

import sys
from pathlib import Path

from provenet.cli.terminal import print_json, showing_progress
from provenet.core.errors import ProvenetError


def is_property(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".vnnlib", ".smt2"))


def check_proof(model: Path, prop: Path, proof: Path | None, as_json: bool) -> None:
    from provenet import checker
    from provenet.checker.outcome import printable
    from provenet.formats.reading import present

    if proof is None:
        raise ProvenetError(f"name the proof too: provenet verify {model} {prop} --proof FILE writes one")
    if not is_property(str(prop)) and not present(prop).exists():
        raise ProvenetError("three arguments are a model, a property and its proof; put a formula in quotes")
    try:
        with showing_progress() as progress:
            claim = checker.check_unsat(
                present(model),
                present(prop),
                proof,
                lambda done, nodes: progress(f"Checking node {done:,} of {nodes:,}"),
            )
    except checker.CannotJudge as cause:
        raise ProvenetError(f"the checker cannot judge these files: {printable(str(cause))}") from None
    except checker.Rejected as failure:
        print(f"check failed: {printable(str(failure))}", file=sys.stderr)
        if as_json:
            print_json({"holds": False, "reason": str(failure), "checked_by": "provenet.checker"})
        raise SystemExit(1) from None
    if as_json:
        print_json({"holds": True, "claim": claim.statement, "details": claim.lines, "checked_by": "provenet.checker"})
    else:
        print(claim, "Checked by provenet.checker, which shares no code with the search.", sep="\n")
