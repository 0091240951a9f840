"""`provenet reproduce`: run the experiments of the two texts, and check their claims."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import click

from provenet.cli.flags import with_flags
from provenet.cli.jobs import (
    FreshFlag,
    JobsOption,
    SchedulerOption,
    executor_for,
    for_each,
    print_interruption,
)
from provenet.cli.process import INTERRUPTED
from provenet.cli.signatures import Argument, Option
from provenet.cli.terminal import JsonFlag, print_json
from provenet.core.errors import ProvenetError
from provenet.core.text import counted
from provenet.experiments.catalogue import EXPERIMENTS
from provenet.experiments.experiment import Setting

if TYPE_CHECKING:
    from provenet.experiments.reproduction import Ending


def reproduce(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="The experiments to run.")] = None,
    listed: Annotated[bool, Option("--list", help="List the experiments.")] = False,
    every: Annotated[bool, Option("--all", help="Run all experiments.")] = False,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for figures and numbers.")] = Path(
        "reproduced"
    ),
    quick: Annotated[bool, Option("--quick", help="Smaller sizes, fewer seeds; with --all, no MNIST.")] = False,
    data: Annotated[Path | None, Option(metavar="DIR", help="The folder of MNIST's four IDX files.")] = None,
    download: Annotated[bool, Option("--download", help="Fetch the MNIST files that are missing.")] = False,
    seed: Annotated[
        int, Option(metavar="SEED", type=click.IntRange(0, 10**6), help="Choose another set of seeds.")
    ] = 0,
    fresh: FreshFlag = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Reproduce the experiments of the book and the essay.

    Each writes NAME.png and NAME.csv, and says which of the text's claims hold. One that does not is a finding.
    The status is 1 only if a claim fails that a theorem or a certificate guarantees.
    The same command resumes an interrupted run.
    """
    if listed + every + bool(names) != 1:
        raise ProvenetError("give the name of an experiment, or --all, or --list")
    if listed:
        _list(as_json)
        return
    from provenet.experiments.reproduction import endings_of, experiments_named

    chosen = experiments_named(None if every else names)
    stream = sys.stderr if as_json else sys.stdout
    found: dict[str, Ending] = {}

    def take(ending: "Ending") -> None:
        found[ending.name] = ending
        _print_ending(ending, stream)

    interrupted = False
    try:
        with executor_for(jobs, scheduler) as executor:
            run = partial(endings_of, chosen, every, Setting(quick, seed), data, download, output, fresh, executor)
            for_each(run, take)
    except KeyboardInterrupt:
        interrupted = True
        print_interruption(f" after {len(found)} of {len(chosen)} experiments", output)

    endings = [found[each.name] for each in chosen if each.name in found]
    claims = [claim for ending in endings if ending.result for claim in ending.result.claims]
    faults = sum(claim.is_fault for claim in claims)
    if claims:
        held = sum(claim.holds for claim in claims)
        print(f"\n{held} of {len(claims)} claims hold; figures and numbers are in {output}", file=stream)
    if faults:
        print(f"FAILS marks a fault in provenet: {counted(faults, 'guaranteed claim')} did not hold", file=stream)
    if as_json:
        print_json(_as_json(endings) | {"complete": len(endings) == len(chosen)})
    if interrupted:
        raise SystemExit(INTERRUPTED)
    if faults:
        raise SystemExit(1)
    if failed := [ending for ending in endings if ending.failed]:
        others = f" (nor could {len(failed) - 1} more)" if len(failed) > 1 else ""
        raise ProvenetError(f"{failed[0].name} could not be run{others}: {failed[0].failed}")


def _list(as_json: bool) -> None:
    if as_json:
        print_json({"experiments": [{"name": name} for name in EXPERIMENTS]})
        return
    width = max(map(len, EXPERIMENTS))
    for each in EXPERIMENTS.values():
        print(f"{each.name:<{width}}  {each.title} ({each.source}){'; needs --data' * each.needs_mnist}")


def _print_ending(ending: "Ending", stream: TextIO) -> None:
    if ending.result is None:
        reason = f"skipped; {ending.skipped}" if ending.skipped else f"could not be run; {ending.failed}"
        print(f"{ending.name}: {with_flags(reason)}", file=stream, flush=True)
        return
    print(f"{ending.name} ({ending.result.seconds:.1f} s{', reused' * ending.reused})", file=stream)
    for claim in ending.result.claims:
        print(f"  {claim.verdict:<13}  {claim.claim}: {claim.obtained}", file=stream, flush=True)


def _as_json(endings: list["Ending"]) -> dict[str, Any]:
    return {
        "experiments": [
            asdict(each.result) | {"files": list(each.result.files), "reused": each.reused}
            for each in endings
            if each.result
        ],
        "skipped": [{"name": each.name, "reason": each.skipped} for each in endings if each.skipped],
        "failed": [{"name": each.name, "reason": each.failed} for each in endings if each.failed],
    }
