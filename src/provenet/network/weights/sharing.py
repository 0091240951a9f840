"""Weight sharing: the equivalence relation on parameters in Definition 2.4 of Petersen and Zech."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

from provenet.core.errors import ProvenetError
from provenet.network.layer import Layer
from provenet.network.pooling import MaxPool

# (layer, row, column) names an entry of a weight, and (layer, row) an entry of a bias.
Position: TypeAlias = tuple[int, ...]
Sharing: TypeAlias = tuple[tuple[Position, ...], ...]


def sharing_classes(groups: Iterable[Iterable[Sequence[int]]], layers: Sequence[Layer]) -> Sharing:
    """The classes that the groups generate, sorted. Each must name equal parameters of the layers."""
    try:
        declared = [{tuple(map(operator.index, position)) for position in group} for group in groups]
    except TypeError as error:
        raise ProvenetError(
            "shared must be a list of groups, each a list of positions: "
            "(layer, row, column) for a weight, (layer, row) for a bias"
        ) from error
    if not declared:
        return ()
    classes = _merge_overlapping(declared)
    parameter = _parameter_reader(layers)
    for first, *others in classes:
        value = parameter(first)
        for position in others:
            if parameter(position) != value:
                raise ProvenetError(
                    f"shared parameters must be equal, but {first} is {value} and {position} is {parameter(position)}"
                )
    return tuple(positions for positions in classes if len(positions) > 1)


def repeated_parameters(shared: Sharing, layers: Sequence[Layer]) -> int:
    """How many nonzero parameters only repeat another of their class."""
    parameter = _parameter_reader(layers)
    return sum(len(positions) - 1 for positions in shared if parameter(positions[0]) != 0)


def _merge_overlapping(groups: list[set[Position]]) -> list[tuple[Position, ...]]:
    class_of: dict[Position, set[Position]] = {}
    for group in groups:
        touched = {id(known): known for position in group if (known := class_of.get(position))}
        merged, *smaller = sorted([group, *touched.values()], key=len, reverse=True)
        merged.update(*smaller)
        class_of.update((position, merged) for part in (group, *smaller) for position in list(part))
    return sorted(tuple(sorted(members)) for members in {id(known): known for known in class_of.values()}.values())


def _parameter_reader(layers: Sequence[Layer]) -> Callable[[Position], float]:
    @cache
    def matrix(index: int) -> Any:
        return layers[index].weight.to_csr()

    def parameter(position: Position) -> float:
        if len(position) in (2, 3) and 0 <= position[0] < len(layers) and not isinstance(layers[position[0]], MaxPool):
            index, *entry = position
            if all(0 <= i < length for i, length in zip(entry, layers[index].weight.shape, strict=False)):
                return float(matrix(index)[tuple(entry)] if len(entry) == 2 else layers[index].bias[entry[0]])
        raise ProvenetError(
            f"the network has no parameter at {position}; a position is (layer, row, column) for a weight "
            "or (layer, row) for a bias, counted from 0"
        )

    return parameter


def carried_over(shared: Sharing, move: Callable[[Position], Position | None]) -> list[list[Position]]:
    """The classes at the positions that `move` gives them in a new network; None drops a position."""
    return [[moved for position in positions if (moved := move(position))] for positions in shared]


def split_by_value(shared: Sharing, layers: Sequence[Layer]) -> list[list[Position]]:
    """What is left of the classes after some of the parameters were changed in place."""
    parameter = _parameter_reader(layers)
    groups: dict[tuple[int, float], list[Position]] = {}
    for index, positions in enumerate(shared):
        for position in positions:
            groups.setdefault((index, parameter(position)), []).append(position)
    return list(groups.values())
