"""The `declare-network` of VNN-LIB 2.0."""

import math
import re
from collections.abc import Mapping

from provenet.core.errors import LimitError
from provenet.core.property import Interface, Role, Tensor
from provenet.formats.vnnlib.syntax import Fault, Group, shown, unquoted

TENSOR_SIZE = 10_000_000

_INDEXED = re.compile(r"([^\s\[\]]+)\s*(?:\[\s*(\d{1,12}(?:\s*,\s*\d{1,12})*)?\s*\])?", re.ASCII)
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_TYPES = ("real", "float16", "bfloat16", "float32", "float64")
_ROLES: dict[str, Role] = {"declare-input": "input", "declare-hidden": "hidden", "declare-output": "output"}
_EXAMPLES = {"input": "X real [1, 5]", "hidden": 'H real [1, 5] "its name in ONNX"', "output": "Y real [1, 5]"}


def declared_network(command: Group, earlier: Mapping[str, Interface]) -> Interface:
    if len(command) < 2 or not isinstance(name := command[1], str) or not _NAME.fullmatch(name):
        raise Fault(command.line, "declare-network must be followed by the network's name")
    if name in earlier:
        raise Fault(command.line, f"the network {name} is declared twice")
    tensors, equal_to = [], None
    for part in command[2:]:
        if isinstance(part, Group) and part.head in _ROLES:
            tensors.append(_tensor(part))
        elif isinstance(part, Group) and part.head in ("equal-to", "isomorphic-to"):
            if len(part) != 2 or not isinstance(other := part[1], str) or other not in earlier:
                raise Fault(part.line, f"'{part.head}' takes the name of a network that is declared above")
            # A verdict about two given models holds whether or not they have one structure.
            if part.head == "equal-to":
                equal_to = earlier[other].equal_to or other
        else:
            raise Fault(command.line, f"expected declare-input, declare-hidden or declare-output, not {shown(part)}")
    network = Interface(name, tuple(tensors), equal_to)
    if not network.inputs or not any(tensor.role == "output" for tensor in tensors):
        raise Fault(command.line, "a network needs a declare-output, and a declare-input that is not initialized")
    return network


def split_indices(word: str) -> tuple[str, tuple[int, ...]] | None:
    match = _INDEXED.fullmatch(word)
    return (match[1], tuple(map(int, match[2].split(","))) if match[2] else ()) if match else None


def _tensor(part: Group) -> Tensor:
    line, role = part.line, _ROLES[part.head]
    words = [word if isinstance(word, str) else "" for word in part[1:]]
    initialized = role == "input" and words[-1:] == ["initialized"]
    del words[len(words) - initialized :]
    if (onnx_name := unquoted(words[-1]) if words else None) is not None:
        del words[-1]
    typed = split_indices(words[1]) if len(words) == 2 and "[" in words[1] else None
    if typed is None or not _NAME.fullmatch(words[0]) or (role == "hidden" and not onnx_name):
        raise Fault(line, f"a tensor is declared as in ({part.head} {_EXAMPLES[role]})")
    name, (kind, shape) = words[0], typed
    if kind.lower() not in _TYPES and not initialized:
        raise Fault(line, f"{name} has the type {shown(kind)}, but only real and float types are supported")
    if len(shape) > 64 or not 0 < math.prod(shape) <= TENSOR_SIZE:
        raise Fault(line, f"{name} must have between 1 and {TENSOR_SIZE:,} elements", LimitError)
    return Tensor(name, role, kind.lower(), shape, onnx_name, initialized)
