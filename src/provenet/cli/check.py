"""`provenet check`: derive a built file's certificate again, or enclose any network's error against a formula."""

import sys
from pathlib import Path
from typing import Annotated

from provenet.cli.flags import with_flags
from provenet.cli.jobs import DeviceOption
from provenet.cli.options import ArithmeticOption, DecimalOption, HeaderOption
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import claim_json, network_json, print_lines
from provenet.cli.terminal import JsonFlag, print_json, showing_progress
from provenet.core.certificate import certificate_to_json
from provenet.core.errors import CheckError, ProvenetError


def check(
    model: Annotated[Path, Argument(help="A file that build wrote or, with a formula, any network.")],
    formula: Annotated[
        str | None,
        Argument(
            metavar="[FORMULA|TABLE|PROPERTY]",
            help="What the network should compute, with ; between outputs; or the table that it was built from; or a "
            "VNN-LIB file.",
        ),
    ] = None,
    proof: Annotated[Path | None, Argument(help="After a property: the file that verify --proof wrote for it.")] = None,
    on: Annotated[
        list[str] | None, Option(metavar="NAME=LO:HI", help="A variable and its range, for each input in order.")
    ] = None,
    gap: Annotated[
        float, Option(help="Stop when the upper bound is within this share of the lower, rounding apart.")
    ] = 0.01,
    tol: Annotated[float | None, Option(help="Only decide whether the error is at most this.")] = None,
    timeout: Annotated[float, Option(help="Seconds, after which the enclosure so far is given.")] = 60,
    arithmetic: ArithmeticOption = "model",
    device: DeviceOption = "cpu",
    decimal: DecimalOption = None,
    header: HeaderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Prove a built network's error again, or any network's error against a formula, or check the proof of an unsat.

    Exits with status 1 if the file's certificate or the unsat does not follow, if the table is not its own, or if the
    error is not proved to be within --tol.
    """
    from provenet.cli.verify.proof import check_proof, is_property

    if formula is not None and (proof is not None or is_property(formula)):
        plain = arithmetic.strip().lower() == "model" and device.strip().lower() == "cpu"
        if on or tol is not None or decimal is not None or header is not None or not plain:
            raise ProvenetError("the check of an unsat takes no option but --json; the proof states its arithmetic")
        return check_proof(model, Path(formula), proof, as_json)

    from provenet.workflows.build.sources import is_table

    table = formula if is_table(formula, has_ranges=bool(on)) else None
    if table is None and (decimal is not None or header is not None):
        raise ProvenetError("--decimal and --header go with a table, as in: provenet check f.onnx table.csv")
    if formula is not None and table is None:
        _against_formula(model, formula.strip(), on, gap, tol, timeout, arithmetic, device, as_json)
    elif on or tol is not None or device.strip().lower() != "cpu" or arithmetic.strip().lower() != "model":
        raise ProvenetError(
            "--on, --tol, --arithmetic and --device go with a formula, as in: "
            "provenet check model.onnx 'x^2' --on x=0:1"
        )
    else:
        _against_certificate(model, table, decimal, header, as_json)


def _against_certificate(
    model: Path, table: str | None, decimal: str | None, header: bool | None, as_json: bool
) -> None:
    from provenet.construct.claims.kinds import claim_of
    from provenet.formats.model_files import read_model
    from provenet.workflows.check.recheck import recheck

    stored = read_model(model)
    try:
        with showing_progress() as progress:
            error = recheck(stored, table, decimal=decimal, header=header, progress=progress, file=model)
    except CheckError as failure:
        reason = with_flags(str(failure))
        print(f"check failed: {reason}", file=sys.stderr)
        if as_json:
            print_json({"holds": False, "reason": reason, "network": network_json(stored.network), "error": None})
        raise SystemExit(1) from None
    claim = claim_of(stored.network)
    if as_json:
        print_json({"holds": True, "checked_by": error.checked_by, **claim_json(claim, error)})
    else:
        verdict = "passed: the bound follows from the weights"
        if table is not None:
            verdict += f" and the rows of {table}"
        elif claim.is_from_table:
            verdict += " and the rows in the file; name a table too, to see if they are its rows"
        print_lines([*claim.lines(error), ("checker", error.checked_by or ""), ("check", verdict)])


def _against_formula(
    model: Path,
    formula: str,
    on: list[str] | None,
    gap: float,
    tol: float | None,
    timeout: float,
    arithmetic: str,
    device: str,
    as_json: bool,
) -> None:
    from provenet.construct.claims.wording import attained_lines, box_and_size
    from provenet.core.options import read_arithmetic
    from provenet.core.printing import format_exact, format_up
    from provenet.core.text import shortened
    from provenet.formats.model_files import load
    from provenet.numerics.devices.device import read_device
    from provenet.workflows.check.distance import enclose_error

    chosen, kind = read_device(device), read_arithmetic(arithmetic)
    network = load(model)
    with showing_progress() as progress:
        error, words, covers = enclose_error(network, formula, on, gap, tol, timeout, kind, None, chosen, progress)
    bounded = error.upper < float("inf")
    holds = tol is None or error.upper <= tol
    if as_json:
        stated = certificate_to_json(error) | {"upper": error.upper if bounded else None}
        found = {"network": network_json(network), "error": stated, "covers": covers}
        print_json(found | ({} if tol is None else {"holds": holds}))
    else:
        upper = format_up(error.upper, 4) if bounded else "infinity"
        lines = [
            ("formula", shortened(formula, 200)),
            *box_and_size(network, error),
            ("error", f"<= {upper}, proved on the whole box, {words}"),
            *attained_lines(error, 4),
            ("covers", covers),
            *(("caveat", caveat) for caveat in error.assumptions),
        ]
        if tol is not None:
            failure = "failed: the error is above" if error.lower > tol else "undecided: the error may be above"
            lines.append(("check", f"{'passed: the error is at most' if holds else failure} {format_exact(tol)}"))
        print_lines(lines)
    if not holds:
        raise SystemExit(1)
