import numpy as np
import pytest
from checker.fitted import fits
from checker.networks.forgery import pack, status_of

import provenet as pn
from provenet.checker import Refuted, Rejected, check_network

OWN_EDITS = {
    "plain": [fits.formula, fits.names, fits.dropped_leaf],
    "relative": [fits.relative_bound, fits.bound_beside_a_relative_one],
    "relu": [fits.side, fits.shape],
    "shapes": [fits.shape, fits.weight],
    "where": [fits.condition],
    "float32-io": [fits.domain],
    "distance": [fits.weight, fits.formula],
    "equation": [fits.range_of_root, fits.side, fits.sign_of_equation],
    "relative root": [fits.relative_bound, fits.bound_beside_a_relative_one],
    "grid": [fits.between, fits.row],
    "float32 grid": [fits.between, fits.relative_bound],
}


@pytest.mark.parametrize("name", fits.FITS)
def test_a_fit_passes_and_no_false_claim_does(name, built):
    original, rng = built(name), np.random.default_rng(fits.FITS.index(name))
    assert original.status(original.rows) == 0
    assert fits.counterexample(original) is None
    statuses = dict(fits.tamper(original, rng, [fits.bound, *OWN_EDITS.get(name, [])]))
    assert "bound" in statuses and set(statuses.values()) == {1}, statuses


@pytest.mark.parametrize("name", ["plain", "equation", "grid"])
def test_the_forger_would_find_a_tree_for_a_true_claim(name, built):
    file = built(name)
    point = file.hint or [0.3, 1.2]
    assert fits.status_with_any_tree(file, (point, point), np.random.default_rng(0)) == 0


@pytest.mark.parametrize("name", ["plain", "equation", "scattered"])
def test_a_lower_bound_that_is_not_reached_is_rejected(name, built):
    file = built(name)
    file.certificate["lower"] = (file.certificate["lower"] + file.certificate["upper"]) / 2
    if file.rows is not None:
        file.certificate["lower"] = file.certificate["upper"]
    assert "lower bound" in status_of(file.content(), file.rows)[1]


def test_an_equation_with_more_roots_is_rejected(built):
    file, wild = built("relative root"), "y*exp(y) - 40*exp(-400*(y - 1.7)^2) = x"
    file.certificate.update(lower=0, quantity=file.certificate["quantity"].replace(file.trace["formula"], wild))
    file.trace["formula"] = wild
    failing = []

    def cover(name, lower, upper, test):
        near_a_falling_root = np.array([[1.0, 1.55]]), np.array([[1.0, 1.7]])
        failing.extend([name] * (name == "rising" and not test(*near_a_falling_root)[0] >= 0))

    check_network(file.content(), cover=cover)
    assert failing == ["rising"] and file.status_with_new_trees() == 1


def test_tanh_needs_its_assumption(built):
    file = built("tanh")
    assert "tanh(z) in float64 to within 1.8e-15" in status_of(file.content())[1]
    file.certificate["assumptions"] = []
    with pytest.raises(Refuted, match="does not assume"):
        check_network(file.content())


def test_a_row_outside_the_bound_refutes_the_claim(built):
    file = built("scattered")
    fits.row(file, np.random.default_rng(0), 1.0, None)
    with pytest.raises(Refuted, match="at the row"):
        check_network(file.content(), file.rows)


def test_the_claim_says_what_was_left_out(built):
    grid, scattered = built("grid"), built("scattered")
    assert check_network(scattered.content(), scattered.rows).unchecked == ("between",)
    claim = check_network(grid.content(), grid.rows)
    assert not claim.unchecked and {"Between", "Shape", "Shapes hold", "SHA-256"} <= dict(claim.lines).keys()


def test_the_interpolants_on_simplices_are_counted(tmp_path):
    """A network for x y is the bilinear interpolant, and is a quarter from each diagonal in the middle of a cell."""
    rows = np.array([(x, y, x * y) for x in range(4) for y in range(4)], float)
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="x,y,z", comments="")
    pn.save(pn.build(str(tmp_path / "t.csv"), target="z", tol=1e-3, method="fit"), tmp_path / "f.onnx")
    file = fits.Forgery((tmp_path / "f.onnx").read_bytes())
    file.rows = rows
    for words in ("that of the mesh method", "linear on any simplices of each cell"):
        for upper, status in ((0.248, 1), (0.255, 0)):
            file.trace["between"].update(upper=[upper], interpolant=f"multilinear or {words}, on the whole grid")
            assert fits.status_with_any_tree(file, ([1.5, 0.5], [1.5, 0.5]), np.random.default_rng(0)) == status


@pytest.mark.parametrize("method", ["fit", "pieces"])
def test_repeated_rows_count_by_their_mean_between_the_rows(method, tmp_path):
    """The rows lie on a line, but for two at one point, which are a quarter below and above it."""
    rows = np.array([(x, 2 * x) for x in range(9) if x != 4] + [(4, 7.75), (4, 8.25)], float)
    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="x,y", comments="")
    pn.save(built := pn.build(str(tmp_path / "t.csv"), target="y", tol=0.26, method=method), tmp_path / "f.onnx")
    file = fits.Forgery((tmp_path / "f.onnx").read_bytes())
    file.rows = rows
    distance = np.abs(built.network(np.arange(9.0)[:, None])[:, 0] - 2 * np.arange(9)).max()
    assert distance <= built.between.upper < 0.2
    assert "between" not in check_network(file.content(), rows).unchecked
    file.trace["between"].update(upper=[0.9 * distance - 1e-9])
    with pytest.raises(Rejected, match="between"):
        check_network(file.content(), rows)


DAMAGE = [None, -1, 1e308, "x", [], [[]], {}, {"names": [1]}, [[0, 9, 1, 1]], [[1e308, 1e308, 0.5]]]


@pytest.mark.parametrize("name", ["where", "relative root", "float32 grid"])
def test_damage_gets_a_status_and_no_traceback(name, built):
    original, statuses = built(name), []
    original.evidence["trees"] = {"error": pack(b"\1"), "between": pack(b"\1")}
    places = [(part, key) for part in ("trace", "evidence") for key in getattr(original, part)]
    for (part, key), value in ((place, value) for place in places for value in DAMAGE[len(place[1]) % 2 :: 2]):
        file = original.copy()
        getattr(file, part)[key] = value
        statuses.append(file.status(file.rows))
    assert set(statuses) == {1, 2} or set(statuses) == {1}


def test_weights_that_overflow_are_rejected(built):
    for name in ("float32", "plain", "float32 grid"):
        file = built(name)
        file.certificate.update(lower=0)
        file.edit_tensor(file.model.graph.initializer[0], lambda values: values.fill(np.finfo(values.dtype).max))
        assert file.status(file.rows) == 1
