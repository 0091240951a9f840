"""From conditions to cases: the disjunctive normal form, with the clauses gathered by their box."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain, product

from provenet.core.errors import LimitError
from provenet.core.property import Case, Clause, Constraint, Property
from provenet.formats.vnnlib.assertions import Bound, Condition, Junction
from provenet.formats.vnnlib.syntax import Fault
from provenet.formats.vnnlib.variables import Variables

CLAUSES = 100_000
INEQUALITIES = 5_000_000  # in all clauses, not counting the bounds that all of them share
BOX_SIDES = 20_000_000  # different boxes times inputs

Atoms = tuple[Bound | Constraint, ...]
# The tightest value for each (input, is_upper).
Ends = dict[tuple[int, bool], Fraction]


def multiplied_out(
    assertions: list[tuple[int, Condition]], variables: Variables, watch: Callable[[], None]
) -> Property:
    """The cases in which all assertions hold. Each assertion comes with its line. Empty boxes are left out."""
    inputs, outputs = variables.count(outputs=False), variables.count(outputs=True)
    bounds, rest = _separate(assertions)
    shared = _tightened({}, bounds)
    if (crossed := _crossed(shared, {})) is not None:
        return Property(inputs, outputs, (), 1, _emptiness(variables, crossed))

    boxes: dict[frozenset[tuple[tuple[int, bool], Fraction]], list[Clause]] = {}
    empty = []
    for atoms in _expanded(Junction(True, [part for _, part in rest])):
        watch()
        clause = tuple([atom for atom in atoms if isinstance(atom, Constraint)])
        own = {} if len(clause) == len(atoms) else _tightened(shared, (a for a in atoms if isinstance(a, Bound)))
        if (crossed := _crossed(own, shared)) is None:
            boxes.setdefault(frozenset(own.items()), []).append(clause)
        else:
            empty.append(crossed)
    if len(boxes) * inputs > BOX_SIDES and len(boxes) > 1:
        message = f"{len(boxes):,} boxes of {inputs:,} inputs have more than {BOX_SIDES:,} sides; split the property"
        raise Fault(rest[-1][0], message, LimitError)

    found = []
    for changes, clauses in boxes.items():
        watch()
        ends = shared | dict(changes)
        if len(ends) < 2 * inputs:
            raise _unbounded(ends, variables, inputs, " in one of the alternatives" if len(boxes) > 1 else "")
        lower, upper = (tuple(ends[position, end] for position in range(inputs)) for end in (False, True))
        found.append(Case(lower, upper, tuple(clauses)))
    return Property(inputs, outputs, tuple(found), len(empty), _emptiness(variables, empty[0]) if empty else "")


def _separate(assertions: list[tuple[int, Condition]]) -> tuple[list[Bound], list[tuple[int, Condition]]]:
    """The bounds that hold in every case, and the other conditions, whose normal form is counted but not yet made."""
    bounds: list[Bound] = []
    rest: list[tuple[int, Condition]] = []
    clauses, atoms = 1, 0
    for line, assertion in assertions:
        for part in (assertion,) if isinstance(assertion, Bound) else _conjuncts(assertion):
            if isinstance(part, Bound):
                bounds.append(part)
                continue
            rest.append((line, part))
            clauses, atoms = _joined((clauses, atoms), _size(part, line), True, line)
    return bounds, rest


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Junction) and (condition.needs_all or len(condition.parts) == 1):
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition


def _size(condition: Condition, line: int) -> tuple[int, int]:
    """How many clauses the normal form has, and how many inequalities in all of them."""
    if not isinstance(condition, Junction):
        return 1, 1
    size = int(condition.needs_all), 0
    for part in condition.parts:
        size = _joined(size, _size(part, line), condition.needs_all, line)
    return size


def _joined(first: tuple[int, int], second: tuple[int, int], needs_all: bool, line: int) -> tuple[int, int]:
    (m, a), (n, b) = first, second
    clauses, atoms = (m * n, a * n + b * m) if needs_all else (m + n, a + b)
    if clauses > CLAUSES or atoms > INEQUALITIES:
        excess = f"{CLAUSES:,} alternatives" if clauses > CLAUSES else f"{INEQUALITIES:,} inequalities"
        message = f"multiplied out, the assertions up to here have more than {excess}; split the property"
        raise Fault(line, message, LimitError)
    return clauses, atoms


def _expanded(condition: Condition) -> Iterator[Atoms]:
    if not isinstance(condition, Junction):
        yield (condition,)
    elif not condition.needs_all:
        for part in condition.parts:
            yield from _expanded(part)
    elif not any(map(_is_false, condition.parts)):  # or else the other factors would be expanded for nothing
        for choice in product(*[list(_expanded(part)) for part in condition.parts]):
            yield tuple(chain.from_iterable(choice))


def _is_false(condition: Condition) -> bool:
    if not isinstance(condition, Junction):
        return False
    return (any if condition.needs_all else all)(map(_is_false, condition.parts))


def _tightened(shared: Ends, bounds: Iterable[Bound]) -> Ends:
    """The ends that the bounds add to `shared` or improve on it."""
    own: Ends = {}
    for position, is_upper, value in bounds:
        key = position, is_upper
        known = own.get(key, shared.get(key))
        if known is None or (value < known if is_upper else value > known):
            own[key] = value
    return own


def _crossed(own: Ends, shared: Ends) -> int | None:
    """An input whose lower end lies above its upper end."""
    for (position, is_upper), value in own.items():
        key = position, not is_upper
        if is_upper and key in own:
            continue
        other = own.get(key, shared.get(key))
        if other is not None and (value < other if is_upper else value > other):
            return position
    return None


def _unbounded(ends: Ends, variables: Variables, inputs: int, where: str) -> Fault:
    position = next(i for i in range(inputs) if (i, False) not in ends or (i, True) not in ends)
    missing = [word for word, is_upper in (("lower", False), ("upper", True)) if (position, is_upper) not in ends]
    name, line = variables.describe_input(position)
    example = f"(assert ({'>=' if missing[0] == 'lower' else '<='} {name} 0.5))"
    return Fault(line, f"{name} has no {' or '.join(missing)} bound{where}; every input needs both, as in {example}")


def _emptiness(variables: Variables, crossed: int) -> str:
    return f"the lower bound of {variables.describe_input(crossed)[0]} lies above its upper bound"
