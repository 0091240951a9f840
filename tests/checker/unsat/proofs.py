"""Proof files by hand and from the verifier, and the checker's exit status on them."""

import numpy as np
from safetensors.numpy import load_file, save

import provenet as pn
from provenet.checker import CannotJudge, Rejected, check_unsat

TABLES = {"trim": np.uint8, "slope": np.uint8, "multiplier": np.float32, "mixture": np.float32}


def by_hand(neurons, nodes=((0, 0, 1),), rows=(), cases=1, rounding=1, **tables):
    """Tensors for nodes (split, target, fresh), rows (node, kind, target) and tables of {line: {column: value}}."""
    nodes, rows = np.array(nodes, int).reshape(-1, 3), np.array(rows, int).reshape(-1, 3)
    tensors = {"unsat_proof": np.uint32([1, rounding, cases, neurons])}
    tensors |= {"node_splits": np.uint8(nodes[:, 0]), "node_targets": np.uint32(nodes[:, 1])}
    tensors |= {"node_fresh": np.uint8(nodes[:, 2]), "row_nodes": np.uint32(rows[:, 0])}
    tensors |= {"row_kinds": np.uint8(rows[:, 1]), "row_targets": np.uint32(rows[:, 2])}
    for name, dtype in TABLES.items():
        lines = [tables.get(name, {}).get(line, {}) for line in range(len(nodes if name == "trim" else rows))]
        tensors[f"{name}_counts"] = np.array([len(line) for line in lines], np.uint16)
        tensors[f"{name}_columns"] = np.array([column for line in lines for column in line], np.uint16)
        tensors[f"{name}_values"] = np.array([value for line in lines for value in line.values()], dtype)
    return tensors


def from_verifier(instance, folder, timeout=60, **options):
    """The tensors of provenet's proof, or None if it does not answer `unsat`."""
    verdict = pn.verify(*instance.save(folder), proof=folder / "found.proof", timeout=timeout, threads=1, **options)
    return load_file(folder / "found.proof") if verdict.result == "unsat" else None


def write(tensors, folder):
    (folder / "unsat.proof").write_bytes(save({name: np.ascontiguousarray(each) for name, each in tensors.items()}))
    return folder / "unsat.proof"


def status(instance, tensors, folder):
    try:
        check_unsat(*instance.save(folder), write(tensors, folder))
    except Rejected:
        return 1
    except CannotJudge:
        return 2
    return 0
