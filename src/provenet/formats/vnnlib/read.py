"""Properties in VNN-LIB 1.0 and 2.0. The language is described in docs/vnnlib.md."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from provenet.core.errors import FileFormatError, LimitError
from provenet.core.property import Property
from provenet.formats.reading import naming, present, reading, unpacked
from provenet.formats.vnnlib.assertions import Condition, condition
from provenet.formats.vnnlib.cases import BOX_SIDES, multiplied_out
from provenet.formats.vnnlib.relations import common_variables, renumbered
from provenet.formats.vnnlib.syntax import Fault, Group, commands, shown
from provenet.formats.vnnlib.variables import Variables

TEXT_BYTES = 2**29

_GZIP = b"\x1f\x8b"
_VERSION = re.compile(r"<?[12](\.\d+){0,2}>?")
# These speak to an SMT solver, and leave the question as it is.
_IGNORED = ("set-logic", "set-info", "set-option", "get-model", "get-value", "get-info")
_FINAL = ("check-sat", "exit")


class Text(NamedTuple):
    """A property that is yet to be parsed, and what messages call it."""

    text: str
    source: str


def read_vnnlib(path: str | os.PathLike[str], watch: Callable[[], None] = lambda: None) -> Property:
    """The property in a VNN-LIB file."""
    return parse_vnnlib(*read_text(path), watch)


def read_text(path: str | os.PathLike[str]) -> Text:
    path = present(Path(path))
    with reading(path), naming(f"cannot read {path}"), unpacked(path) as file:
        content = bytearray()
        while piece := file.read(2**22):
            content += piece
            if len(content) > TEXT_BYTES:
                raise LimitError(f"it has more than the limit of {TEXT_BYTES:,} bytes of text")
    if content.startswith(_GZIP):
        raise FileFormatError(f"cannot read {path}: it is compressed, so its name must end in .gz")
    # A byte that is not UTF-8 is harmless in a comment, and is refused with its line anywhere else.
    text = content.decode("utf-8", errors="replace")
    if "\0" in text:
        raise FileFormatError(f"cannot read {path}: it is not VNN-LIB text in UTF-8")
    return Text(text, str(path))


def parse_vnnlib(text: str, source: str = "the property", watch: Callable[[], None] = lambda: None) -> Property:
    """The property that a VNN-LIB text states, with exact numbers. Messages call the text `source`.

    Cases whose box is empty are left out, so a property may have none. `watch` is called often, and may raise.

    >>> stated = parse_vnnlib('''
    ...     (declare-const X_0 Real) (declare-const Y_0 Real)
    ...     (assert (<= -1 X_0 0.1))
    ...     (assert (or (< Y_0 0) (> Y_0 1)))''')
    >>> [(case.lower, case.upper, len(case.clauses)) for case in stated.cases]
    [((Fraction(-1, 1),), (Fraction(1, 10),), 2)]
    """
    try:
        return _property(commands(text, watch), watch)
    except Fault as fault:
        raise fault.kind(f"{source}, {fault}") from None


def _property(script: Iterable[Group], watch: Callable[[], None]) -> Property:
    variables = Variables()
    assertions: list[tuple[int, Condition]] = []
    final = None
    for command in script:
        head, line = command.head, command.line
        if head == "assert":
            if final is not None:
                raise Fault(line, f"an assertion follows ({final.head}) on line {final.line}; a file asks one question")
            if len(command) != 2:
                raise Fault(line, f"'assert' takes one condition, but has {len(command) - 1}")
            assertions.append((line, condition(command[1], variables, line, watch)))
        elif head in ("declare-const", "declare-fun"):
            variables.declare_scalar(command)
        elif head == "declare-network":
            variables.declare_network(command)
        elif head == "vnnlib-version":
            if len(command) != 2 or not isinstance(command[1], str) or not _VERSION.fullmatch(command[1]):
                raise Fault(line, "only versions 1 and 2 are supported, stated as in (vnnlib-version <2.0>)")
        elif head in _IGNORED or head in _FINAL:
            _require_no_assertion(command)
            final = command if head in _FINAL else final
        else:
            known = "declare-const, declare-network or assert"
            raise Fault(line, f"{shown(command)} is not a supported command; expected {known}")
    inputs, outputs = variables.count(outputs=False), variables.count(outputs=True)
    for count, side, name in ((inputs, "input", "X_0"), (outputs, "output", "Y_0")):
        if not count:
            raise Fault(1, f"no {side} is declared; expected (declare-const {name} Real) or declare-network")
    networks = tuple(variables.networks.values())
    if len(networks) < 2:
        return replace(multiplied_out(assertions, inputs, outputs, variables.describe_input, watch), networks=networks)
    if inputs > BOX_SIDES:
        raise Fault(1, f"the networks have more than {BOX_SIDES:,} inputs", LimitError)
    common = common_variables((assertion for _, assertion in assertions), inputs)
    found = multiplied_out(
        [(line, renumbered(assertion, common, line)) for line, assertion in assertions],
        max(common) + 1,
        outputs,
        lambda variable: variables.describe_input(common.index(variable)),
        watch,
    )
    return replace(found, networks=networks, variables=common)


def _require_no_assertion(command: Group) -> None:
    """A misplaced parenthesis must not hide an assertion in a command that is skipped."""
    for part in command:
        if isinstance(part, Group):
            if part.head == "assert":
                raise Fault(part.line, f"this assertion stands inside {shown(command)}; is a ')' missing before it?")
            _require_no_assertion(part)
