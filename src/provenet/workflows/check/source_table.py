"""Find in a table the rows that a network was built from, however the table has been saved since."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from provenet.construct.tables.record import is_from_table, is_its_table, target_names, with_table
from provenet.core.errors import CheckError, LimitError, ProvenetError
from provenet.core.progress import Progress
from provenet.core.table import Data, folded
from provenet.core.text import listed
from provenet.formats.tables.read import is_frame, read_data, read_table
from provenet.network import Network


def tied_to(network: Network, table: Any, decimal: str | None, header: bool | None, progress: Progress) -> Network:
    """The network with the table's rows at hand for its proof. `CheckError` is raised for any other table."""
    if not is_from_table(network):
        raise ProvenetError("this network was not built from a table; check it alone, or against a formula")
    assert network.proof is not None
    given: dict[str, Any] = {
        name: value for name, value in (("decimal", decimal), ("header", header)) if value is not None
    }
    labels, refusals, found = network.proof.trace["kind"] == "classifier", [], []
    for reading in _readings(network):
        try:
            data = read_data(table, **(reading | given), labels=labels, progress=progress)
        except LimitError:
            raise
        except ProvenetError as refusal:
            refusals.append(refusal)
            continue
        if _names_agree(network, data):
            if is_its_table(network, data):
                return with_table(network, data)
            found.append(data)
    if found:
        raise CheckError(f"{found[0].source} is not the table that the network was built from: the rows differ")
    if not is_frame(table):
        # A file that is no table at all is bad input, and says nothing about the claim.
        read_table(Path(table), progress=progress, header=header)
    columns = f"{listed(target_names(network))} from {listed(network.input_names or ())}"
    cause = refusals[0] if refusals else "its columns have other names"
    raise CheckError(f"the network computes {columns}, and this is not its table: {cause}")


def _readings(network: Network) -> Iterator[dict[str, Any]]:
    """Ways to pick the columns: by name, as `build` did, and with the targets last."""
    assert network.proof is not None
    targets = target_names(network)
    yield {"target": targets, "inputs": network.input_names}
    if (stored := network.proof.trace.get("reading")) is not None:
        yield {name: stored[name] for name in ("target", "inputs", "decimal", "header")}
    yield {"target": list(range(-len(targets), 0))}


def _names_agree(network: Network, data: Data) -> bool:
    """Names that were made up for columns without a header agree with any."""
    inputs, targets = network.input_names or (), target_names(network)
    own, theirs = [*map(folded, inputs + targets)], [*map(folded, data.input_names + data.target_names)]
    made_up = own == _numbered("x", len(inputs)) + _numbered("y", len(targets)) and set(own) != set(theirs)
    return not data.named or made_up or own == theirs


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{k + 1}" for k in range(count)]
