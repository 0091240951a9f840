"""What a construction chooses, as it is stored with the network, and what is then proved about it.

Planning may use any library, and is not trusted. Each construction has a `prove` that turns a recipe into weights, by
exact or correctly rounded arithmetic alone, and bounds their error. `check` calls it again on the stored recipe. So the
weights that `prove` makes of a recipe must never change; its bounds may get sharper.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from provenet.construct.claims.claim import pack, unpack
from provenet.core.errors import LimitError
from provenet.network.network import Network
from provenet.numerics.array_types import Floats

_LARGEST = 1e200


@dataclass(frozen=True)
class Recipe:
    method: str
    settings: Mapping[str, Any]
    arrays: Mapping[str, Floats] = field(default_factory=dict)


class Proved(NamedTuple):
    """Some function is within `approximation` of the target, and every evaluation of `network` within `rounding` of it.

    `caveats` names what the proof trusts, and `subject` replaces the target's name if there are several outputs.
    """

    network: Network
    approximation: float
    rounding: float
    description: str
    caveats: tuple[str, ...] = ()
    subject: str | None = None


def require_storable(array: Floats) -> None:
    if not (np.abs(array) < _LARGEST).all():
        raise LimitError(f"a coefficient would pass the limit of {_LARGEST:g}; rescale the variables or the target")


def recipe_to_json(recipe: Recipe) -> dict[str, Any]:
    for array in recipe.arrays.values():
        require_storable(array)
    arrays = {name: {"shape": list(array.shape), "data": pack(array)} for name, array in recipe.arrays.items()}
    return {"method": recipe.method, "settings": dict(recipe.settings), "arrays": arrays}


def recipe_from_json(data: Mapping[str, Any]) -> Recipe:
    """Malformed data raises KeyError, TypeError or ValueError."""
    arrays = {name: unpack(array["data"]).reshape(array["shape"]) for name, array in data["arrays"].items()}
    if not all((np.abs(array) < _LARGEST).all() for array in arrays.values()):
        raise ValueError("a stored number is out of range")
    return Recipe(str(data["method"]), dict(data["settings"]), arrays)
