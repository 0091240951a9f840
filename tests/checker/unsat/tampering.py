"""Seeded edits that make a proved claim false, as a witness in exact rationals shows."""

from dataclasses import replace

import numpy as np
from checker.unsat.instances import random_instance
from checker.unsat.proofs import TABLES, from_verifier, status

# With few inputs the verifier splits those and trims boxes. With many it splits neurons and clauses, with multipliers.
FAMILIES = [
    {"widths": (3, 10, 10, 2)},
    {"widths": (12, 10, 10, 3), "clauses": 2, "radius": 0.3},
    {"widths": (2, 8, 8, 8, 3), "boxes": 2, "clauses": 2, "inequalities": 2},
    {"widths": (12, 8, 8, 2), "inequalities": 2, "radius": 0.3},
]


def proved_instance(rng, family, folder):
    """A true property that is close to false, with a proof that has splits."""
    for _ in range(50):
        instance = random_instance(rng, **family).raised(0.01)
        tensors = from_verifier(instance, folder)
        if tensors is not None and tensors["node_splits"].any():
            assert status(instance, tensors, folder) == 0
            return instance, tensors
    raise AssertionError("the verifier proved no instance")


# Each of these picks a place in the model or the property, and gives the instance as a function of the edit's size.


def one_number(part):
    def edit(instance, rng):
        k, sign = rng.integers(len(instance.layers)), rng.choice([-1, 1])
        place = tuple(rng.integers(instance.layers[k][part].shape))

        def by(size):
            layers = [[W.copy(), b.copy()] for W, b in instance.layers]
            layers[k][part][place] += sign * size
            return replace(instance, layers=layers)

        return by

    return edit


def wider_box(instance, rng):
    k, side, j = rng.integers((len(instance.boxes), 2, len(instance.boxes[0][0])))

    def by(size):
        boxes = np.array(instance.boxes)
        boxes[k, side, j] += size if side else -size
        return replace(instance, boxes=list(boxes))

    return by


def lower_bounds(instance, rng):
    return lambda size: instance.raised(-size)


def one_coefficient(instance, rng):
    k, place, i = rng.integers((len(instance.clauses), len(instance.clauses[0]), len(instance.layers[-1][1])))
    sign = rng.choice([-1, 1])

    def by(size):
        clauses = [[(w.copy(), bound) for w, bound in clause] for clause in instance.clauses]
        clauses[k][place][0][i] += sign * size
        return replace(instance, clauses=clauses)

    return by


def another_clause(instance, rng):
    k = rng.integers(len(instance.clauses))
    return lambda size: replace(instance, clauses=[*instance.clauses, instance.raised(-size).clauses[k]])


CLAIM_EDITS = {"weight": one_number(0), "bias": one_number(1), "box": wider_box, "bound": lower_bounds}
CLAIM_EDITS |= {"coefficient": one_coefficient, "added clause": another_clause}


def barely_false(instance, edit, rng):
    """The instance after one edit, of about the least size at which a witness is found, or None if none is."""
    for _ in range(20):
        by = edit(instance, rng)
        low, high = 0.0, 2.0
        if by(high).closest(rng)[1] < 0:
            continue
        for _ in range(9):
            middle = (low + high) / 2 if low else high / 4
            low, high = (low, middle) if by(middle).closest(rng)[1] >= 0 else (middle, high)
        return by(high)
    return None


# No edit of the evidence makes a claim false. Each of these tries to get a false one through.


def drop_last_leaves(tensors, rng):
    """Take away one or both of the last split's leaves. With both, their parent becomes a leaf."""
    count = rng.integers(1, 3)
    kept = len(tensors["node_splits"]) - count
    if count == 2:
        parent = np.flatnonzero(tensors["node_splits"])[-1]
        tensors["node_splits"][parent] = tensors["node_targets"][parent] = 0
    rows = (tensors["row_nodes"] < kept).sum()
    for name in [name for name in tensors if name.startswith(("node", "row"))]:
        tensors[name] = tensors[name][: kept if name.startswith("node") else rows]
    for table in TABLES:
        counts = tensors[f"{table}_counts"] = tensors[f"{table}_counts"][: kept if table == "trim" else rows]
        for name in (f"{table}_columns", f"{table}_values"):
            tensors[name] = tensors[name][: counts.sum()]


def full_table(table, values):
    """Give random lines of a table an entry in every column."""

    def edit(tensors, rng, widths):
        lines, width = len(tensors[f"{table}_counts"]), widths[table]
        chosen = rng.random(lines) < rng.choice([0.1, 1])
        tensors[f"{table}_counts"] = np.uint16(chosen * width)
        tensors[f"{table}_columns"] = np.tile(np.arange(width, dtype=np.uint16), chosen.sum())
        tensors[f"{table}_values"] = values(rng, chosen.sum() * width).astype(TABLES[table])

    return edit


def any_entry(tensors, rng, widths):
    tensor = tensors[rng.choice([name for name in sorted(tensors) if len(tensors[name])])]
    odd = [np.nan, np.inf, -np.inf, -1, 3e38] if tensor.dtype.kind == "f" else [0, 1, 2, 3, np.iinfo(tensor.dtype).max]
    tensor[rng.integers(len(tensor))] = rng.choice(odd)


def other_splits(tensors, rng, widths):
    inner = tensors["node_splits"] > 0
    tensors["node_splits"][inner] = kind = rng.integers(1, 4)
    tensors["node_targets"][inner] = rng.integers([widths["trim"] // 2, widths["slope"], 1][kind - 1], size=inner.sum())


def wild(rng, size):
    return rng.normal(size=size) * 10 ** rng.choice([-40.0, -1.0, 0.0, 10.0, 37.0])


EVIDENCE_EDITS = {
    "dropped leaf": lambda tensors, rng, widths: drop_last_leaves(tensors, rng),
    "trims": full_table("trim", lambda rng, size: rng.integers(rng.choice([4, 256]), size=size)),
    "slopes": full_table("slope", lambda rng, size: rng.integers(256, size=size)),
    "multipliers": full_table("multiplier", wild),
    "mixtures": full_table("mixture", lambda rng, size: np.abs(wild(rng, size)) * rng.choice([1, 1, -1])),
    "splits": other_splits,
    "any entry": any_entry,
}


def tamper(instance, tensors, rng, folder):
    """Try each kind of edit once, and yield its name and the checker's status. Each claim is false."""
    false = []
    for name, edit in CLAIM_EDITS.items():
        if changed := barely_false(instance, edit, rng):
            false.append(changed)
            yield name, status(changed, tensors, folder)
    neurons = sum(len(b) for _, b in instance.layers)
    widths = {"trim": 2 * len(instance.boxes[0][0]), "slope": neurons, "multiplier": neurons, "mixture": 3}
    for name, edit in EVIDENCE_EDITS.items():
        edited = {name: tensor.copy() for name, tensor in tensors.items()}
        edit(edited, rng, widths)
        yield name, status(false[rng.integers(len(false))], edited, folder)
