"""`provenet bounds`: the least and greatest value of each output of a network or a formula."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from provenet.cli.options import ArithmeticOption, OutputsOption, read_outputs
from provenet.cli.signatures import Argument, Option
from provenet.cli.summary import print_lines
from provenet.cli.terminal import JsonFlag, print_json, showing_progress
from provenet.core.box import numbered_names
from provenet.core.errors import ProvenetError
from provenet.core.printing import format_exact, format_outward
from provenet.core.text import counted, shortened

if TYPE_CHECKING:
    from provenet.workflows.bounds import Bounds

_MOST_SHOWN = 8
_SEARCHED = ("least", "greatest", "argmin", "argmax", "branches", "stopped")


def bounds(
    source: Annotated[
        str, Argument(metavar="MODEL|FORMULA", help="A network's file, or a formula with ; between outputs.")
    ],
    on: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]LO:HI", help="One range for all inputs, or one for each. A built file has its own."),
    ] = None,
    gap: Annotated[
        float | None,
        Option(
            help="Stop when each bound is this close to a value that is attained. By default 1% of the output's "
            "range, or a millionth for a formula."
        ),
    ] = None,
    timeout: Annotated[
        float | None, Option(help="Seconds, after which the enclosure so far is given; 60 by default.")
    ] = None,
    method: Annotated[str, Option(help="branch; or without splitting: intervals, crown or optimised.")] = "branch",
    outputs: OutputsOption = None,
    arithmetic: ArithmeticOption = "model",
    as_json: JsonFlag = False,
) -> None:
    """Prove the least and greatest value of each output on a box, and find the points that attain them."""
    from provenet.core.options import read_arithmetic
    from provenet.formats.model_files import as_model
    from provenet.workflows.bounds import bounds as enclose
    from provenet.workflows.extremes import is_formula

    kind, formula = read_arithmetic(arithmetic), is_formula(source)
    if formula and outputs:
        raise ProvenetError("--outputs goes with a network")
    subject = source.strip() if formula else as_model(source, read_outputs(outputs))
    with showing_progress() as progress:
        found = enclose(subject, on, method=method, gap=gap, timeout=timeout, arithmetic=kind, progress=progress)
    names = found.output_names or numbered_names("y", len(found.lower))
    if as_json:
        print_json(_json(found, names))
    else:
        print_lines([("formula" if formula else "model", shortened(source.strip(), 200)), *_lines(found, names)])


def _json(found: "Bounds", names: tuple[str, ...]) -> dict[str, Any]:
    box = found.certificate().domain
    assert box is not None
    keys = ("lower", "upper", *_SEARCHED * (found.method == "branch"), "method", "basis", "covers", "assumptions")
    return {"inputs": box.names, "outputs": names, **{key: getattr(found, key) for key in keys}}


def _lines(found: "Bounds", names: tuple[str, ...]) -> list[tuple[str, str]]:
    box = found.certificate().domain
    assert box is not None
    few = len(box) <= _MOST_SHOWN

    def at(point: Any) -> str:
        pairs = zip(box.names, point, strict=True)
        return " at " + ", ".join(f"{name} = {format_exact(x)}" for name, x in pairs) if few else ""

    lines = [("box", str(box) if few else f"{len(box):,} inputs")]
    for k, name in enumerate(names):
        lower, upper = found.lower[k], found.upper[k]
        if found.least is None or found.greatest is None or found.argmin is None or found.argmax is None:
            lines.append((name, "in [{}, {}], proved".format(*format_outward(lower, upper))))
            continue
        least, greatest = _between(lower, found.least[k]), _between(found.greatest[k], upper)
        lines += [
            (name, f"in [{least[0]}, {greatest[1]}], proved"),
            ("", f"as low as {least[1]}{at(found.argmin[k])}"),
            ("", f"as high as {greatest[0]}{at(found.argmax[k])}"),
        ]
    if found.method == "branch":
        ending = f"stopped short of the gap: {found.stopped}" if found.stopped else "each bound is within the gap"
        lines.append(
            ("search", f"{counted(found.branches or 0, 'part')}; {ending}" + ("" if few else "; --json has the points"))
        )
    return [*lines, ("covers", found.covers), *(("caveat", caveat) for caveat in found.assumptions)]


def _between(low: float, high: float) -> tuple[str, str]:
    """With digits enough to show how close the two are."""
    share = (high - low) / max(abs(low), abs(high)) if 0 < high - low < math.inf else 1.0
    return format_outward(low, high, min(12, max(6, 2 - math.floor(math.log10(share)))))
