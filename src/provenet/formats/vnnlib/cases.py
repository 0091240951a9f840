"""From conditions to cases: the disjunctive normal form, with the clauses gathered by their box."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, product

from provenet.core.errors import LimitError
from provenet.core.property import Case, Clause, Constraint, Property
from provenet.formats.vnnlib.assertions import Bound, Bounds, Condition, Junction, conjuncts, end_of
from provenet.formats.vnnlib.relations import inherited
from provenet.formats.vnnlib.syntax import Fault

CLAUSES = 100_000
INEQUALITIES = 5_000_000  # in all clauses, not counting the bounds that all of them share
BOX_SIDES = 20_000_000  # different boxes times inputs

Atoms = tuple[Bounds | Constraint, ...]
# The tightest bound at each end.
Ends = dict[int, Bound]
# An input's name as the property writes it, and the line that declares it.
Describe = Callable[[int], tuple[str, int]]


def multiplied_out(
    assertions: list[tuple[int, Condition]], inputs: int, outputs: int, describe: Describe, watch: Callable[[], None]
) -> Property:
    """The cases in which all assertions hold. Each assertion comes with its line. Empty boxes are left out."""
    bounds, rest = _separate(assertions)
    shared = inherited(rest, _tightened({}, bounds))
    if (crossed := _crossed(shared, {})) is not None:
        return Property(inputs, outputs, (), 1, _emptiness(describe, crossed))

    boxes: dict[tuple[tuple[int, ...], tuple[tuple[int, int], ...]], tuple[list[Bound], list[Clause]]] = {}
    empty = []
    for atoms in _expanded(Junction(True, [part for _, part in rest])):
        watch()
        clause = tuple([atom for atom in atoms if isinstance(atom, Constraint)])
        own = _tightened(shared, chain.from_iterable(atom for atom in atoms if isinstance(atom, Bounds)))
        if (crossed := _crossed(own, shared)) is None:
            changes = [own[end] for end in sorted(own)]
            key = tuple([each.end for each in changes]), tuple([each.ratio for each in changes])
            boxes.setdefault(key, (changes, []))[1].append(clause)
        else:
            empty.append(crossed)
    if len(boxes) * inputs > BOX_SIDES and len(boxes) > 1:
        message = f"{len(boxes):,} boxes of {inputs:,} inputs have more than {BOX_SIDES:,} sides; split the property"
        raise Fault(rest[-1][0], message, LimitError)

    found = []
    for (changed, _), (changes, clauses) in boxes.items():
        watch()
        ends = shared | dict(zip(changed, changes, strict=True))
        if len(ends) < 2 * inputs:
            raise _unbounded(ends, describe, " in one of the alternatives" if len(boxes) > 1 else "")
        values = [ends[end].value for end in range(2 * inputs)]
        found.append(Case(tuple(values[::2]), tuple(values[1::2]), tuple(clauses)))
    return Property(inputs, outputs, tuple(found), len(empty), _emptiness(describe, empty[0]) if empty else "")


def _separate(assertions: list[tuple[int, Condition]]) -> tuple[list[Bound], list[tuple[int, Condition]]]:
    """The bounds that hold in every case, and the other conditions, whose normal form is counted but not yet made."""
    bounds: list[Bound] = []
    rest: list[tuple[int, Condition]] = []
    clauses, atoms = 1, 0
    for line, assertion in assertions:
        for part in (assertion,) if isinstance(assertion, Bounds) else conjuncts(assertion):
            if isinstance(part, Bounds):
                bounds += part
                continue
            rest.append((line, part))
            clauses, atoms = _joined((clauses, atoms), _size(part, line), True, line)
    return bounds, rest


def _size(condition: Condition, line: int) -> tuple[int, int]:
    """How many clauses the normal form has, and how many inequalities in all of them."""
    if not isinstance(condition, Junction):
        return 1, len(condition) if isinstance(condition, Bounds) else 1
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
    for bound in bounds:
        known = own.get(end := bound.end) or shared.get(end)
        if known is None or (bound.value < known.value if bound.is_upper else bound.value > known.value):
            own[end] = bound
    return own


def _crossed(own: Ends, shared: Ends) -> int | None:
    """An input whose lower end lies above its upper end."""
    for end, bound in own.items():
        other = own.get(end ^ 1) or shared.get(end ^ 1)
        if other is not None and other.ratio != bound.ratio:
            lower, upper = (other, bound) if bound.is_upper else (bound, other)
            if lower.value > upper.value:
                return bound.position
    return None


def _unbounded(ends: Ends, describe: Describe, where: str) -> Fault:
    position = next(end for end in count() if end not in ends) // 2
    missing = [word for word, upper in (("lower", False), ("upper", True)) if end_of(position, upper) not in ends]
    name, line = describe(position)
    example = f"(assert ({'>=' if missing[0] == 'lower' else '<='} {name} 0.5))"
    return Fault(line, f"{name} has no {' or '.join(missing)} bound{where}; every input needs both, as in {example}")


def _emptiness(describe: Describe, crossed: int) -> str:
    return f"the lower bound of {describe(crossed)[0]} lies above its upper bound"
