"""`provenet eval`: a network's outputs at the points of a table."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from provenet.cli.jobs import DeviceOption
from provenet.cli.options import DecimalOption, HeaderOption, ModelArgument, OutputsOption, read_outputs
from provenet.cli.signatures import Argument, Option
from provenet.cli.terminal import JsonFlag, showing_progress
from provenet.core.atomic import require_apart
from provenet.core.box import numbered_names
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress
from provenet.core.warn import warn

if TYPE_CHECKING:
    from provenet.network import Network
    from provenet.network.graph_model import GraphModel
    from provenet.numerics.array_types import Floats
    from provenet.numerics.devices.device import Device

# Multiplications between two progress reports: a fraction of a second.
_WORK_AT_ONCE, _ACCELERATOR_WORK_AT_ONCE = 500_000_000, 100_000_000_000


def evaluate(
    model: ModelArgument,
    points: Annotated[Path, Argument(help="One point per row: CSV, TSV, .xlsx, Parquet, .mat or .npy.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write a .csv, .tsv, .txt or .npy file instead of printing.")
    ] = None,
    with_inputs: Annotated[bool, Option("--with-inputs", help="Put each point before its outputs.")] = False,
    outputs: OutputsOption = None,
    decimal: DecimalOption = None,
    header: HeaderOption = None,
    device: DeviceOption = "cpu",
    as_json: JsonFlag = False,
) -> None:
    """Evaluate a network at the points of a table.

    Columns are matched to the network's inputs by name, or taken in order if the table has no header.
    """
    import numpy as np

    from provenet.construct.claims.kinds import claim_of
    from provenet.formats.model_files import read_model, trusted_model
    from provenet.formats.tables.read import read_points
    from provenet.formats.tables.write import require_table_path, write_rows, write_table
    from provenet.numerics.devices.device import read_device

    place = read_device(device)
    if output is not None:
        require_table_path(output)
        require_apart([output], [model, points])
    with showing_progress() as progress:
        progress(f"Reading {model}")
        stored = read_model(model, outputs=read_outputs(outputs))
        network = trusted_model(stored, model)
        x, rows = read_points(
            points, network.inputs, network.input_names, decimal=decimal, header=header, progress=progress
        )
        y = _outputs(network, x, place, progress)
        if not (finite := np.isfinite(y).all(axis=1)).all():
            raise ProvenetError(f"{points}, row {rows[int(finite.argmin())]}: the network overflows at this point")

        columns, values = list(network.output_names or numbered_names("output", network.outputs)), y
        if with_inputs:
            columns = [*(network.input_names or numbered_names("input", network.inputs)), *columns]
            values = np.hstack([x, y])
        names, labels = columns, None
        if network.proof is not None and claim_of(network).classifies:
            names, labels = [*columns, "class"], [columns[k - network.outputs] for k in y.argmax(axis=1).tolist()]
        if output is not None:
            write_table(output, names, values, progress, labels)

    outside = _count_outside(network, x, rows)
    if stored.precision != "float64":
        part = "arithmetic" if stored.precision == "float32" else "inputs and outputs"
        warn(f"{model} has float32 {part}, but eval works in float64, so a runtime will give other last digits")
    if as_json:
        summary = {"points": len(x), "outside_box": outside, "columns": columns}
        result: dict[str, Any] = {"values": values.tolist()} if output is None else {"file": str(output)}
        result |= {} if labels is None or output else {"labels": labels}
        # Not indented, which would give each number a line and take ten times as long.
        print(json.dumps(summary | result, allow_nan=False))
    elif output is None:
        write_rows(sys.stdout, names, values, labels=labels)
    else:
        print(f"wrote {len(x):,} {'row' if len(x) == 1 else 'rows'} to {output}")


def _outputs(network: "Network | GraphModel", x: "Floats", device: "Device", progress: Progress) -> "Floats":
    import numpy as np

    y = np.empty((len(x), network.outputs))
    step = max(1024, (_ACCELERATOR_WORK_AT_ONCE if device.accelerated else _WORK_AT_ONCE) // max(1, network.size))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(x), step):
            progress(f"Evaluating point {start + 1:,} of {len(x):,}")
            y[start : start + step] = network(x[start : start + step], device=device)
    return y


def _count_outside(network: "Network | GraphModel", x: "Floats", rows: Sequence[int]) -> int | None:
    """Warn of the points that the certificate does not cover, and count them; None without a certificate."""
    if (box := network.domain) is None:
        return None
    beyond = (x < box.lower) | (x > box.upper)
    count = int(beyond.any(axis=1).sum())
    if count:
        point, side = divmod(int(beyond.argmax()), network.inputs)
        warn(
            f"{count:,} of {len(x):,} points {'lies' if count == 1 else 'lie'} outside the certificate's box, where "
            f"the error bound does not apply; the first is row {rows[point]}, with {box.names[side]} = "
            f"{float(x[point, side])!r} outside [{box.lower[side]!r}, {box.upper[side]!r}]"
        )
    if network.proof is not None:
        from provenet.construct.claims.kinds import claim_of

        claim = claim_of(network)
        if len(strays := (claim.outside_domain(x) & ~beyond.any(axis=1)).nonzero()[0]):
            warn(
                f"{len(strays):,} of {len(x):,} points {'lies' if len(strays) == 1 else 'lie'} in the box but outside "
                f"{claim.domain_name}; the first is row {rows[strays[0]]}"
            )
    return count
