"""`provenet verify instances.csv`: a table that grows by a row with each verdict."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from provenet.cli.flags import with_flags
from provenet.cli.jobs import for_each, print_interruption
from provenet.cli.process import INTERRUPTED
from provenet.cli.verify.verdicts import exact_json, verdict_json
from provenet.core.errors import ProvenetError
from provenet.formats.vnnlib.instances import Instance, read_instances
from provenet.jobs.run import Executor
from provenet.workflows.verify.many import Outcome, outcomes_of

_RESULTS = ("unsat", "sat", "unknown", "timeout")


def verify_list(
    path: Path,
    timeout: float | None,
    arithmetic: str,
    outputs: list[str | int] | None,
    output: Path | None,
    fresh: bool,
    executor: Executor | None,
    device: str,
    as_json: bool,
) -> None:
    instances = read_instances(path)
    # Beside JSON the table only shows progress.
    stream = sys.stderr if as_json else sys.stdout
    print_row = _table(instances, stream)
    outcomes: list[Outcome] = []

    def take(outcome: Outcome) -> None:
        outcomes.append(outcome)
        print_row(outcome, len(outcomes) == 1)

    try:
        for_each(
            partial(
                outcomes_of, instances, timeout, output, fresh, executor, device, arithmetic=arithmetic, outputs=outputs
            ),
            take,
        )
        interrupted = False
    except KeyboardInterrupt:
        interrupted = True
        print_interruption(f" after {len(outcomes):,} of {len(instances):,} instances", output)

    outcomes.sort(key=lambda outcome: outcome.instance.row)
    print("", *_summary(outcomes, output if outcomes else None, executor is not None), sep="\n", file=stream)
    if as_json:
        print(exact_json(_list_json(outcomes, complete=len(outcomes) == len(instances))))
    if interrupted:
        raise SystemExit(INTERRUPTED)
    if any(outcome.contradicts for outcome in outcomes):
        raise SystemExit(1)
    if refused := [outcome for outcome in outcomes if outcome.refused]:
        others = f" (and {len(refused) - 1:,} more refused)" if len(refused) > 1 else ""
        raise ProvenetError(f"{path}, row {refused[0].instance.row}: {refused[0].verdict.method}{others}")


def _table(instances: Sequence[Instance], stream: TextIO) -> Callable[[Outcome, bool], None]:
    """The function that prints a row, and the header above the first."""
    row_width = max(3, len(str(instances[-1].row)))
    network_width = max(len("network"), *(len(instance.network) for instance in instances))
    prop_width = max(len("property"), *(len(instance.prop) for instance in instances))

    def line(row: str, result: str, seconds: str, network: str, prop: str, note: str) -> None:
        text = (
            f"{row:>{row_width}}  {result:<7}  {seconds:>7}  {network:<{network_width}}  {prop:<{prop_width}}  {note}"
        )
        print(text.rstrip(), file=stream, flush=True)

    def print_row(outcome: Outcome, first: bool) -> None:
        if first:
            line("row", "result", "seconds", "network", "property", "")
        instance, verdict = outcome.instance, outcome.verdict
        notes = [f"CONTRADICTS the expected {instance.expected}"] * outcome.contradicts
        notes += [f"VACUOUS, {verdict.method}"] * verdict.vacuous + [verdict.method] * (verdict.result == "unknown")
        note = with_flags("; ".join([*notes, *verdict.notes])) + " (reused)" * outcome.reused
        line(str(instance.row), verdict.result, f"{verdict.seconds:.2f}", instance.network, instance.prop, note.strip())

    return print_row


def _summary(outcomes: Sequence[Outcome], output: Path | None, side_by_side: bool) -> list[str]:
    counts = Counter[str](outcome.verdict.result for outcome in outcomes)
    seconds = sum(outcome.verdict.seconds for outcome in outcomes)
    parts = ", ".join(f"{counts[result]:,} {result}" for result in _RESULTS)
    time = f"{seconds:,.1f} s" + " summed over the jobs" * side_by_side
    lines = [f"decided {counts['sat'] + counts['unsat']:,} of {len(outcomes):,} in {time}: {parts}"]
    if rows := [str(outcome.instance.row) for outcome in outcomes if outcome.contradicts]:
        lines.append(f"the expected answer is contradicted in {'row' if len(rows) == 1 else 'rows'} {', '.join(rows)}")
    elif any(outcome.instance.expected for outcome in outcomes):
        lines.append("no answer contradicts the expected one")
    if rows := [str(outcome.instance.row) for outcome in outcomes if outcome.verdict.vacuous]:
        lines.append(f"the property is vacuous in {'row' if len(rows) == 1 else 'rows'} {', '.join(rows)}")
    covers = Counter(outcome.verdict.covers for outcome in outcomes if outcome.verdict.covers)
    lines += [f"covers: {words}" + f" ({count:,} of the rows)" * (len(covers) > 1) for words, count in covers.items()]
    caveats = dict.fromkeys(caveat for outcome in outcomes for caveat in outcome.verdict.assumptions)
    return lines + [f"caveat: {caveat}" for caveat in caveats] + ([] if output is None else [f"wrote {output}"])


def _list_json(outcomes: Sequence[Outcome], *, complete: bool) -> dict[str, Any]:
    rows = [
        {
            "row": outcome.instance.row,
            "onnx": outcome.instance.network,
            "vnnlib": outcome.instance.prop,
            "timeout": outcome.timeout,
            "expected": outcome.instance.expected,
            "contradicts": outcome.contradicts,
            "reused": outcome.reused,
            **verdict_json(outcome.verdict),
        }
        for outcome in outcomes
    ]
    return {
        "instances": rows,
        "counts": {result: sum(outcome.verdict.result == result for outcome in outcomes) for result in _RESULTS},
        "contradictions": sum(outcome.contradicts for outcome in outcomes),
        "vacuous": sum(outcome.verdict.vacuous for outcome in outcomes),
        "seconds": sum(outcome.verdict.seconds for outcome in outcomes),
        "complete": complete,
    }
