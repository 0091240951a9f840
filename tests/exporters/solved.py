"""Solving exported programs: by HiGHS, and in exact rationals straight from the text of an LP file."""

import itertools
import re
from fractions import Fraction

import highspy
from flint import fmpq


def highs(path):
    """The file must be read without a warning."""
    solver = highspy.Highs()
    for option, value in {"output_flag": False, "mip_rel_gap": 0.0, "mip_abs_gap": 1e-9}.items():
        solver.setOptionValue(option, value)
    assert solver.readModel(str(path)) == highspy.HighsStatus.kOk
    return solver


def column(solver, name):
    status, index = solver.getColByName(name)
    assert status == highspy.HighsStatus.kOk, name
    return index


def least(path, name, fixed=None, sign=1, relaxed=False):
    """The least of `sign` times a variable, and all values there. None if the program is infeasible."""
    solver = highs(path)
    solver.setOptionValue("solve_relaxation", relaxed)
    solver.changeColCost(column(solver, name), sign)
    for each, value in (fixed or {}).items():
        solver.changeColBounds(column(solver, each), float(value), float(value))
    assert solver.run() != highspy.HighsStatus.kError
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    values = dict(zip(solver.getLp().col_names_, solver.getSolution().col_value, strict=True))
    return sign * values[name], values


def band(path, name, fixed):
    return least(path, name, fixed)[0], -least(path, name, fixed, -1)[0]


def rational(value):
    if isinstance(value, fmpq):
        return value
    value = Fraction(str(value)) if hasattr(value, "_mpf_") else Fraction(value)
    return fmpq(value.numerator, value.denominator)


class ExactProgram:
    """Numbers are read as decimals, or `as_floats`. Feasibility is by the simplex method of Dutertre and de Moura."""

    def __init__(self, path, as_floats=False):
        def number(text):
            return rational(float(text) if as_floats else text)

        self.path, text = path, re.sub(r"(?m)^\\.*\n", "", path.read_text())
        _, rows, bounds, *binaries = re.split(r"(?m)^(?:Subject To|Bounds|Binaries|End)\n", text)
        self.binaries = binaries[0].split()
        self.bounds = dict.fromkeys(self.binaries, (fmpq(0), fmpq(1)))
        for low, _, name, _, high in map(str.split, bounds.splitlines()):
            self.bounds[name] = number(low), number(high)
        self.equations = {}
        for name, body in re.findall(r"(r\.\d+):([^:]*?=\s\S+)", rows):
            *terms, sense, side = body.split()
            triples = zip(terms[::3], terms[1::3], terms[2::3], strict=True)
            self.equations[name] = {variable: number(sign + size) for sign, size, variable in triples}
            self.bounds[name] = number(side) if sense == "=" else None, number(side)

    def holds(self, point):
        """Whether these values of the inputs and outputs extend to a feasible point. HiGHS only gives a first guess."""
        fixed = {name: rational(value) for name, value in point.items()}
        if not all(self.bounds[name][0] <= value <= self.bounds[name][1] for name, value in fixed.items()):
            return False
        if guess := least(self.path, next(iter(point)), {name: float(value) for name, value in fixed.items()}):
            self._start({name: rational(value) for name, value in guess[1].items()})
            if self._is_feasible(fixed | {name: fmpq(round(guess[1][name])) for name in self.binaries}):
                return True
        self._start({name: low for name, (low, _) in self.bounds.items()})
        return self._branch(fixed)

    def _start(self, values):
        self.rows, self.values = {name: dict(row) for name, row in self.equations.items()}, values
        for name, row in self.rows.items():
            values[name] = sum(weight * values[variable] for variable, weight in row.items())

    def _branch(self, fixed):
        if not self._is_feasible(fixed):
            return False
        name = next((name for name in self.binaries if self.values[name] not in (0, 1)), None)
        return name is None or any(self._branch(fixed | {name: fmpq(bit)}) for bit in (0, 1))

    def _is_feasible(self, fixed):
        bounds, values = self.bounds | {name: (value, value) for name, value in fixed.items()}, self.values

        def excess(name):
            low, high = bounds[name]
            return values[name] - high if values[name] > high else 0 if low is None else min(values[name] - low, 0)

        def room(name, direction):
            low, high = bounds[name]
            return high - values[name] if direction > 0 else 1 if low is None else values[name] - low

        for name in bounds:
            if name not in self.rows and (over := excess(name)):
                self._move(name, -over)
        for step in itertools.count():
            if (basic := min(filter(excess, self.rows), default=None)) is None:
                return True
            row, over = self.rows[basic], excess(basic)
            rooms = {name: abs(weight) * each for name, weight in row.items() if (each := room(name, -over * weight))}
            if not rooms:
                return False
            # Bland's rule is slow, but cannot cycle.
            entering = max(rooms, key=rooms.get) if step < 4 * len(self.rows) else min(rooms)
            self._move(entering, -over / row[entering])
            self._pivot(basic, entering)

    def _move(self, name, step):
        self.values[name] += step
        for basic, row in self.rows.items():
            if name in row:
                self.values[basic] += row[name] * step

    def _pivot(self, basic, entering):
        row = self.rows.pop(basic)
        pivot = row.pop(entering)
        solved = {name: -weight / pivot for name, weight in row.items()} | {basic: 1 / pivot}
        for other in self.rows.values():
            if (factor := other.pop(entering, None)) is not None:
                for name, weight in solved.items():
                    if total := other.pop(name, 0) + factor * weight:
                        other[name] = total
        self.rows[entering] = solved
