"""Running one experiment. Its files come back as bytes, so the process that runs it needs no folder."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits

from provenet.experiments.catalogue import module_of
from provenet.experiments.experiment import Claim, Experiment, Findings, Setting

_DOTS_PER_INCH = 100


@dataclass(frozen=True)
class Reproduced:
    """An experiment's claims, each of which `holds` or not, and the content of its files by their names."""

    name: str
    claims: tuple[Claim, ...]
    files: dict[str, bytes] = field(repr=False)
    seconds: float


def reproduce(experiment: Experiment, setting: Setting) -> Reproduced:
    start, name = perf_counter(), experiment.name
    run = import_module(module_of(experiment)).run
    # Only MNIST has products large enough to share out. On small ones, threads spend their time waiting for each other.
    with threadpool_limits(None if experiment.needs_mnist else 1, "blas"):
        found: Findings = run(setting)
    found.figure.suptitle(f"{experiment.title} ({experiment.source})")
    picture = io.BytesIO()
    found.figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH)
    files = {f"{name}.png": picture.getvalue(), f"{name}.csv": _as_csv(found.rows)}
    files |= {name + ending: content for ending, content in found.files.items()}
    claims = tuple(replace(claim, holds=bool(claim.holds)) for claim in found.claims)
    return Reproduced(name, claims, files, perf_counter() - start)


def _as_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
