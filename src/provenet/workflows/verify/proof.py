"""`verify` with a proof file: what can have one, and writing it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from provenet.analyze.evidence.cases import SortedCase, require_plain_syntax, sorted_cases
from provenet.analyze.evidence.decide import decide_with_evidence
from provenet.core.atomic import require_apart
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import Arithmetic
from provenet.core.property import Property
from provenet.core.verdict import Verdict
from provenet.formats.onnx.chain import read_chain
from provenet.formats.reading import present
from provenet.formats.unsat_proof import withdraw_proof
from provenet.formats.vnnlib.read import Text
from provenet.graph.graph import Graph
from provenet.network.chain import Chain
from provenet.numerics.devices.device import CPU, Device


class Provable(NamedTuple):
    """A model and a property as a checker will see them."""

    chain: Chain
    cases: list[SortedCase]


def cleared_proof_path(proof: Any, model: Any, prop: Any) -> Path:
    """Comes before all else, so that no failure leaves an earlier run's proof in place."""
    if not isinstance(proof, str | os.PathLike):
        raise ProvenetError(f"`proof` is the path of the file to write, not {type(proof).__name__}")
    require_apart([proof], [model, prop])
    withdraw_proof(path := Path(proof))
    return path


def provable(model: Any, stated: Property | Text, prop: Property, outputs: Any, device: Device) -> Provable:
    """A checker reads the model and the property by itself, so both must be files of the kinds that it knows."""
    if not isinstance(model, str | os.PathLike) or not os.fspath(model).lower().endswith((".onnx", ".onnx.gz")):
        raise ProvenetError("`proof` needs one model as an ONNX file, for the checker to read; save it as one")
    if isinstance(stated, Property):
        raise ProvenetError("`proof` needs the property in VNN-LIB, for the checker to read")
    if outputs is not None:
        raise ProvenetError("a proof speaks of the file's own output, so `proof` cannot go with `outputs`")
    if device != CPU:
        raise ProvenetError("the search for a proof runs on the processor, so `proof` cannot go with `device`")
    source = os.fspath(model)
    try:
        chain = read_chain(present(Path(model)))
        if (chain.inputs, len(chain.layers[-1].bias)) != (prop.inputs, prop.outputs):
            raise ProvenetError("it is for a batch of several points")
        source = stated.source
        require_plain_syntax(stated.text)
        return Provable(chain, sorted_cases(prop))
    except ProvenetError as cause:
        raise ProvenetError(f"{source} cannot have a proof file: {cause}; verify it without `proof`") from None


def decide_and_write(
    graph: Graph,
    subject: Provable,
    prop: Property,
    arithmetic: Arithmetic,
    deadline: Deadline,
    threads: int,
    path: Path,
) -> Verdict:
    verdict, tree = decide_with_evidence(
        graph, subject.chain, prop, subject.cases, arithmetic == "model", deadline, threads
    )
    if tree is not None:
        deadline.progress(f"Writing {path}")
        tree.write(path)
    return replace(verdict, seconds=deadline.elapsed)
