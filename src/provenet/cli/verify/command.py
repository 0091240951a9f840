"""`provenet verify`: prove or refute a property of a network, or each of a list."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import click

from provenet.cli.jobs import DeviceOption, FreshFlag, JobsOption, SchedulerOption, executor_for
from provenet.cli.options import ArithmeticOption, OutputsOption, read_named_models, read_outputs
from provenet.cli.signatures import Argument, Option
from provenet.cli.terminal import JsonFlag, showing_progress
from provenet.core.errors import ProvenetError

_MODEL_SUFFIXES = (".onnx", ".safetensors")


def _withdrawn(context: click.Context, option: click.Parameter, result: Path | None) -> Path | None:
    """Runs before the other options are read, since one of them may be refused."""
    if result is not None:
        from provenet.formats.vnnlib.results import withdraw_result

        withdraw_result(result)
    return result


def _proof_withdrawn(context: click.Context, option: click.Parameter, proof: Path | None) -> Path | None:
    if proof is not None:
        from provenet.formats.unsat_proof import withdraw_proof

        withdraw_proof(proof)
    return proof


def verify(
    model: Annotated[
        Path,
        Argument(
            help="The network, a .onnx or .safetensors file; or alone, a CSV list of instances; or with --network, "
            "the property."
        ),
    ],
    prop: Annotated[
        Path | None, Argument(metavar="[PROPERTY]", help="A VNN-LIB file that describes the unwanted case.")
    ] = None,
    network: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=FILE",
            help="The model of a network that the property declares. The answer then has the form of VNN-LIB 2.0.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="The time limit, by default 60. In a list it caps each row's own limit."),
    ] = None,
    result: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            is_eager=True,
            callback=_withdrawn,
            help="Write the verdict and witness in the form of VNN-COMP, or of VNN-LIB 2.0 for a property in that.",
        ),
    ] = None,
    proof: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            is_eager=True,
            callback=_proof_withdrawn,
            help="Write the evidence of an unsat, which provenet check can check. For dense and convolutional ReLU "
            "networks in ONNX.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="For a list: write a .csv or .tsv table as results come.")
    ] = None,
    arithmetic: ArithmeticOption = "model",
    outputs: OutputsOption = None,
    fresh: FreshFlag = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    device: DeviceOption = "cpu",
    as_json: JsonFlag = False,
) -> None:
    """Prove or refute a VNN-LIB property of a network.

    "unsat" is a proof that the unwanted case never occurs, and "sat" comes with an input at which it does.
    Both hold in exact arithmetic and in the model's own precision.
    A list has rows of network, property and, if wanted, time limit and expected answer. Exits with status 1 if
    an answer contradicts the expected one. With -o, the same command resumes an interrupted list.
    """
    from provenet.workflows.verify.instances import DEFAULT_TIMEOUT, require_timeout

    models: Path | dict[str, Path] = model
    if network:
        if prop is not None or _suffix(model) in _MODEL_SUFFIXES:
            raise ProvenetError("with --network, give only the property: provenet verify p.vnnlib --network f=f.onnx")
        models, prop = read_named_models(network, "--network"), model
    if prop is not None:
        require_timeout(timeout)
        if output is not None:
            raise ProvenetError("-o writes the table of a list of instances; for one property, use --result FILE")
        if jobs is not None or scheduler is not None or fresh:
            raise ProvenetError(
                "--jobs, --scheduler and --fresh are for a list of instances; one property uses all cores"
            )
        if _suffix(prop) in _MODEL_SUFFIXES and _suffix(model) not in _MODEL_SUFFIXES:
            raise ProvenetError(f"the network comes first: provenet verify {prop} {model}")
        seconds = timeout or DEFAULT_TIMEOUT
        _verify_one(models, prop, seconds, arithmetic, read_outputs(outputs), result, proof, device, as_json)
    elif _suffix(model) in (*_MODEL_SUFFIXES, ".vnnlib"):
        raise ProvenetError("give a network and a property, as in: provenet verify model.onnx property.vnnlib")
    elif result is not None:
        raise ProvenetError("--result holds one verdict; for a list of instances, use -o results.csv")
    elif proof is not None:
        raise ProvenetError("--proof holds the evidence for one property; verify each row of the list by itself")
    else:
        from provenet.cli.verify.instances import verify_list
        from provenet.workflows.verify.many import without_old_verdicts

        with without_old_verdicts(output, [model]):
            require_timeout(timeout)
            with executor_for(jobs, scheduler) as executor:
                verify_list(model, timeout, arithmetic, read_outputs(outputs), output, fresh, executor, device, as_json)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _verify_one(
    model: Path | dict[str, Path],
    prop: Path,
    timeout: float,
    arithmetic: str,
    outputs: list[str | int] | None,
    result: Path | None,
    proof: Path | None,
    device: str,
    as_json: bool,
) -> None:
    from provenet.cli.summary import print_lines
    from provenet.cli.verify.verdicts import exact_json, verdict_json, verdict_lines
    from provenet.core.atomic import require_apart
    from provenet.core.options import read_arithmetic
    from provenet.formats.vnnlib.results import standard_text, write_result
    from provenet.workflows.verify.one import verdict_on
    from provenet.workflows.verify.one import verify as verdict_with_warnings

    files = list(model.values()) if isinstance(model, dict) else [model]
    require_apart([result, proof], [*files, prop])
    # The lines for the terminal say what the warnings would.
    decide = verdict_with_warnings if as_json else verdict_on
    with showing_progress() as progress:
        progress(f"Reading {', '.join(map(str, files))}")
        verdict = decide(
            model,
            prop,
            timeout=timeout,
            arithmetic=read_arithmetic(arithmetic),
            outputs=outputs,
            proof=proof,
            device=device,
            progress=progress,
        )
    if result is not None:
        write_result(result, verdict)
    written = str(proof) if verdict.result == "unsat" else None
    lines = verdict_lines(verdict) + [("proof", written or "none was written")] * (proof is not None)
    if as_json:
        print(exact_json(verdict_json(verdict) | ({} if proof is None else {"proof": written})))
    elif isinstance(model, dict):
        print(standard_text(verdict), end="", flush=True)
        with redirect_stdout(sys.stderr):
            print_lines([line for line in lines if line[0] not in ("witness", "outputs", "")])
    else:
        print_lines(lines)
