"""`build` all the way to C: the tolerance is shared between the network and its code."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from provenet.compiler.errors import CannotCompile
from provenet.construct.claims.kinds import claim_of
from provenet.construct.tables.claim import TableClaim
from provenet.core.atomic import require_apart
from provenet.core.box import Ranges
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.core.printing import format_up
from provenet.core.progress import Progress, silent
from provenet.core.tolerance import OutputError, Tolerance, ToleranceSource, read_tolerances, share_of
from provenet.exporters.c.arithmetic import CodePrecision, Unbounded, body_type
from provenet.exporters.c.names import function_name
from provenet.formula.ranges import listed_ranges
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import FORMULA_TOLERANCE
from provenet.workflows.build.sources import build, source_kind
from provenet.workflows.export.code import Request, form_for, write
from provenet.workflows.export.exported import ExportedCode
from provenet.workflows.export.forms import SMALL_TABLE_BYTES, Form
from provenet.workflows.export.statement import stated
from provenet.workflows.export.subject import subject_of

if TYPE_CHECKING:
    from provenet.formats.tables.read import TableSource
    from provenet.formula.parser import FormulaSource

# The share of the tolerance that a network first gets, if its code will add to its error.
_SHARE, _ATTEMPTS = 0.98, 3
# At so many times the tolerance, a polyline has a hundredth of its pieces.
_COARSER, _COARSE_PIECES = 1e4, 2
_SHAPING = ("method", "max_depth", "activation", "seed")
_ONE_LAYER = {"method": "compile", "max_depth": 1, "timeout": None, "seed": None}
_OF_READING = ("target", "inputs", "decimal", "header")
_REVEALED = "the constants pass through or close to every row, so whoever has the code can read the table off them"


@proof_arithmetic()
def build_c(
    source: "FormulaSource | TableSource",
    path: str | os.PathLike[str],
    /,
    on: Ranges | None = None,
    tol: ToleranceSource | None = None,
    *,
    rtol: ToleranceSource | None = None,
    precision: CodePrecision | None = None,
    gradient: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> ExportedCode:
    """`build` and then `export` to a .c or .csv file, so that the tolerance holds for the code, in any `precision`.

    The other `options` are those of `build`. Without a `precision` the functions take floats, and compute in doubles
    only if float32 cannot meet the tolerance. Without a `method`, a small table is taken where one will do.
    """
    request = Request.of(Path(path), precision, gradient, None)
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    kind = source_kind(source, has_ranges=on is not None or "solve" in given, has_target="target" in given)
    require_apart([path], [] if kind == "formula" else [source])
    is_default = kind == "formula" and tol is None and rtol is None
    job = _Job(source, kind, on, FORMULA_TOLERANCE if is_default else tol, rtol, given, request, progress or silent)
    built, form = job.cheapest(is_default)
    exported = replace(stated(form, function_name(request.path), request.is_csv), built=built)
    notes = [("privacy", _REVEALED)] * (kind == "table" and built.reveals_rows)
    if built.method == "compile" and form.grid is None and "method" not in given and exported.precision != "float64":
        notes.append(("note", '`method="fit"` takes longer to build, and often gives smaller and faster code'))
    return write(form, exported, request, *notes)


@dataclass(frozen=True)
class _Job:
    source: Any
    kind: str
    on: Ranges | None
    tol: ToleranceSource | None
    rtol: ToleranceSource | None
    options: dict[str, Any]
    request: Request
    progress: Progress

    def cheapest(self, is_default: bool) -> tuple[Built, Form]:
        if self.tol is None and self.rtol is None:
            return self._as_it_comes()
        precision = self.request.precision or "float32"
        if self.request.is_csv:
            if self.kind == "formula" and not self._has_one_variable:
                raise ProvenetError("a breakpoint table is for a formula in one variable; write f.c")
            return self._met(precision, _SHARE, **self._polyline_options())
        with suppress(ProvenetError):
            if (found := self._small_polyline(precision)) is not None:
                return found
        refusals = []
        for precision, options in self._plans(is_default):
            try:
                share = 1.0 if options.get("precision") == precision else _SHARE
                built, form = self._met(precision, share, **options)
                if form.grid is not None and built.network.depth > 1 and built.method == "compile":
                    return self._fewer_breakpoints(precision, form.code.data_bytes) or (built, form)
                # A weight in a statement also takes an instruction to load it, and one to multiply.
                flash = form.code.data_bytes + 2 * form.code.literals
                return self._smaller_grid(precision, built, flash) or (built, form)
            except (CannotCompile, LimitError, ToleranceError) as refusal:
                refusals.append(refusal)
            if (found := self._smaller_grid(precision, None, math.inf)) is not None:
                return found
        raise refusals[-1]

    @property
    def _has_one_variable(self) -> bool:
        return self.kind == "formula" and "solve" not in self.options and len(listed_ranges(self.on)) == 1

    def _as_it_comes(self) -> tuple[Built, Form]:
        """A table or a mesh without a tolerance is interpolated."""
        built = build(self.source, self.on, progress=self.progress, **self.options)
        try:
            return built, form_for(subject_of(built, None, None, None, self.progress), self.request, self.progress)
        except Unbounded as reason:
            raise ProvenetError(f"the interpolant cannot be proved so: {reason}; give `tol=` for a fit") from None

    def _plans(self, is_default: bool) -> Iterator[tuple[CodePrecision, dict[str, Any]]]:
        """The precisions of the code to try in turn, each with the further options of `build`."""
        precision, method = self.request.precision, str(self.options.get("method", "auto")).strip().lower()
        is_free = self.kind == "formula" and method == "auto" and not self.options.keys() & {"solve", "activation"}
        compiling = {"method": "compile", "timeout": None, "seed": None}
        is_shallow = self._has_one_variable and self.options.get("max_depth") == 1 and method in ("auto", "compile")
        if is_shallow and self.options.get("activation", "relu") == "relu":
            yield precision or "float32", compiling
        if method not in ("auto", "compile", "fit"):
            # Polylines become tables, and the constructions of the theorems are in float64.
            yield precision or "float32", {}
            if precision is None:
                yield "float32-io", {}
        elif precision == "int32" and method == "compile":
            yield "int32", {}
        elif precision == "int32":
            # A fit for float32 keeps its weights from cancelling, which fixed point needs as much.
            if is_free:
                yield "int32", compiling
            yield "int32", {"precision": "float32", **({"method": "fit"} if is_free else {})}
        elif precision is not None:
            yield precision, {"precision": precision}
        else:
            # The default tolerance is near the end of float32, and no reason for a long search.
            yield "float32", {"precision": "float32", **(compiling if is_default and is_free else {})}
            yield "float32-io", {"precision": "float32-io"}

    def _polyline_options(self) -> dict[str, Any]:
        if self.kind != "formula":
            is_fit = self.options.get("method") == "fit" and "activation" not in self.options
            return {"activation": "relu"} if is_fit else {} if "method" in self.options else {"method": "pieces"}
        return {} if self.options.keys() & {"method", "max_depth"} else {"max_depth": 1, "activation": "relu"}

    def _small_polyline(self, precision: CodePrecision) -> tuple[Built, Form] | None:
        """It is built in float64, as the table will not round as its hinges do."""
        if self.options.keys() & set(_SHAPING) or self.kind not in ("formula", "table"):
            return None
        if self.kind == "table":
            return self._met(precision, _SHARE, method="pieces", timeout=None)
        if not self._has_one_variable or self.rtol is not None:
            return None
        if (self._built(_COARSER, _ONE_LAYER).pieces or math.inf) > _COARSE_PIECES:
            return None
        built, form = self._met(precision, _SHARE, **_ONE_LAYER)
        return (built, form) if form.code.data_bytes <= SMALL_TABLE_BYTES * body_type(precision).size // 4 else None

    def _fewer_breakpoints(self, precision: CodePrecision, most: int) -> tuple[Built, Form] | None:
        """A deep network that became a table has more corners than its error calls for."""
        with suppress(ProvenetError):
            built, form = self._met(precision, _SHARE, **_ONE_LAYER)
            if form.code.data_bytes < most:
                return built, form
        return None

    def _smaller_grid(self, precision: CodePrecision, fit: Built | None, most: float) -> tuple[Built, Form] | None:
        """The table itself, if it fills a grid and takes no more than so many bytes."""
        if self.kind != "table" or not self.options.keys() <= {*_OF_READING, "timeout"}:
            return None
        if fit is not None:
            claim = claim_of(fit.network)
            if fit.method != "fit" or not isinstance(claim, TableClaim) or (rows := claim.known_rows()) is None:
                return None
            if rows[1].size * body_type(precision).size > most:
                return None
        with suppress(ProvenetError):
            options = {name: value for name, value in self.options.items() if name in _OF_READING}
            built = build(self.source, method="mesh", progress=self.progress, **options)
            request = replace(self.request, precision=precision, form="table")
            form = form_for(subject_of(built, None, None, None, self.progress), request, self.progress)
            assert form.grid is not None
            allowed = self._tolerance(form.outputs).allowed(form.grid.values.reshape(-1, built.network.outputs))
            if form.code.data_bytes <= most and (np.array([each.upper for each in form.outputs]) < allowed).all():
                return built, form
        return None

    def _built(self, share: float, options: dict[str, Any]) -> Built:
        tol, rtol = (each if share == 1 else share_of(each, share) for each in (self.tol, self.rtol))
        tol, rtol = (float(f"{each:.12g}") if share != 1 and isinstance(each, float) else each for each in (tol, rtol))
        try:
            return build(self.source, self.on, tol, rtol=rtol, progress=self.progress, **self.options | options)
        except ToleranceError as refusal:
            if share == 1:
                raise
            raise ToleranceError(
                f"{refusal}. The network gets {share:.0%} of the tolerance, and its code the rest"
            ) from None

    def _met(self, code_precision: CodePrecision, share: float, **options: Any) -> tuple[Built, Form]:
        """If the code takes more than was left for it, the network is built again to a smaller share."""
        request = replace(self.request, precision=code_precision)
        for _ in range(_ATTEMPTS):
            built = self._built(share, options)
            try:
                form = form_for(subject_of(built, None, None, None, self.progress), request, self.progress)
            except Unbounded as reason:
                raise ToleranceError(f"the network cannot be proved in {code_precision}: {reason}") from None
            if (used := self._used(form.outputs)) <= 1:
                return built, form
            of_code = used - self._used(form.subject.outputs)
            if not (share := min(0.98 * share, 1 - 1.25 * of_code)) >= 0.1:
                break
        cure = "" if code_precision == "float64" else ', or take `precision="float64"`'
        if math.isinf(used):
            raise ToleranceError(f"in {code_precision} no relative bound follows near zero; add a small `tol=`{cure}")
        raise ToleranceError(
            f"in {code_precision} the code's own rounding may take {format_up(of_code, 2)} times the tolerance; "
            f"raise it{cure}"
        )

    def _tolerance(self, outputs: tuple[OutputError, ...]) -> Tolerance:
        return read_tolerances(self.tol, self.rtol, [each.name for each in outputs])

    def _used(self, outputs: tuple[OutputError, ...]) -> float:
        """The least multiple of the tolerance that these bounds meet."""
        tolerance, shares = self._tolerance(outputs), []
        for each, absolute, relative in zip(outputs, tolerance.absolute, tolerance.relative, strict=True):
            both = max(_ratio(each.absolute, absolute), _ratio(each.relative, relative))
            shares.append(min(_ratio(each.upper, absolute), both))
        return max(shares)


def _ratio(bound: float, allowed: float) -> float:
    """It is at most 1 exactly if the bound is allowed."""
    return (
        0.0
        if not bound
        else math.inf
        if not allowed
        else max(bound / allowed, math.nextafter(1, 2) * (bound > allowed))
    )
