"""Find in a table the rows that a network was built from, however the table has been saved since."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from provenet.construct.claims.claim import Claim
from provenet.construct.tables.claim import TableClaim
from provenet.construct.tables.selection import rows_where
from provenet.core.box import numbered_names
from provenet.core.errors import CheckError, DomainError, LimitError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Data, folded
from provenet.core.text import listed
from provenet.formats.tables.read import TableSource, is_frame, read_data, read_table
from provenet.workflows.build.from_mesh import is_mesh, read_field


def tied_to(
    claim: Claim, table: TableSource, decimal: str | None, header: bool | None, progress: Progress
) -> TableClaim:
    """The claim with the table's rows at hand. `CheckError` is raised for any other table."""
    if isinstance(claim, TableClaim) and claim.fields is not None:
        return _tied_to_mesh(claim, table, progress)
    if is_mesh(table):
        raise ProvenetError(
            "this network was not fitted to a mesh; one that interpolates a mesh holds it, so check it alone"
        )
    if not (isinstance(claim, TableClaim) and claim.is_from_table):
        raise ProvenetError("this network was not built from a table; check it alone, or against a formula")
    given: dict[str, Any] = {
        name: value for name, value in (("decimal", decimal), ("header", header)) if value is not None
    }
    refusals, found = [], []
    for reading in _readings(claim):
        try:
            data = read_data(table, **(reading | given), labels=claim.classifies, progress=progress)
        except LimitError:
            raise
        except ProvenetError as refusal:
            refusals.append(refusal)
            continue
        if _names_agree(claim, data) and len(data.input_names) == claim.network.inputs:
            # The conditions name the inputs as the network does.
            with suppress(DomainError):
                chosen = rows_where(replace(data, input_names=claim.network.input_names or ()), claim.where)
                if claim.is_its_table(chosen):
                    return claim.with_table(chosen)
            found.append(data)
    if found:
        raise CheckError(f"{found[0].source} is not the table that the network was built from: the rows differ")
    if not is_frame(table):
        # A file that is no table at all is bad input, and says nothing about the claim.
        read_table(Path(table), progress=progress, header=header)
    columns = f"{listed(claim.target_names)} from {listed(claim.network.input_names or ())}"
    cause = refusals[0] if refusals else "its columns have other names"
    raise CheckError(f"the network computes {columns}, and this is not its table: {cause}")


def _tied_to_mesh(claim: TableClaim, source: object, progress: Progress) -> TableClaim:
    if not is_mesh(source):
        raise ProvenetError("this network was fitted to a mesh, so check it against that mesh")
    data = read_field(source, claim.fields, progress)[1]
    if not (_names_agree(claim, data) and claim.is_its_table(data)):
        raise CheckError(f"{data.source} is not the mesh that the network was fitted to: its cells or values differ")
    return claim.with_table(data)


def _readings(claim: TableClaim) -> Iterator[dict[str, Any]]:
    """Ways to pick the columns: by name, as `build` did, and with the targets last."""
    targets = claim.target_names
    yield {"target": targets, "inputs": claim.network.input_names}
    if claim.reading is not None:
        yield dict(claim.reading)
    yield {"target": list(range(-len(targets), 0))}


def _names_agree(claim: TableClaim, data: Data) -> bool:
    """Names that were made up for columns without a header agree with any."""
    inputs, targets = claim.network.input_names or (), claim.target_names
    own, theirs = [*map(folded, inputs + targets)], [*map(folded, data.input_names + data.target_names)]
    made_up = own == [*numbered_names("x", len(inputs)), *numbered_names("y", len(targets))] and set(own) != set(theirs)
    return not data.named or made_up or own == theirs
