"""A formula, a table or a mesh goes in, and a network with a certificate comes out."""

import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, cast

from provenet.core.box import Ranges
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress, silent
from provenet.core.proof import Precision
from provenet.core.shapes import ShapeSource
from provenet.core.tolerance import ToleranceSource
from provenet.formats.tables.columns import Columns
from provenet.formats.tables.read import TABLE_SUFFIXES, TableSource, is_frame
from provenet.formula.from_sympy import is_sympy
from provenet.formula.parser import FormulaSource
from provenet.numerics.environment import proof_arithmetic
from provenet.workflows.build.built import Built
from provenet.workflows.build.options import Options

if TYPE_CHECKING:
    import meshio

    from provenet.construct.targets.target import Smooth

__all__ = ["Built", "build"]

# After a decimal point, the only letter is the e of an exponent. With * or ^, it is a slip such as x*np.pi.
_FILE_NAME = re.compile(r"[^*^]*\.[A-Za-z]{2}\w*\s*")


@proof_arithmetic()
def build(
    source: "FormulaSource | TableSource | Smooth | meshio.Mesh | Callable[..., Any]",
    /,
    on: Ranges | None = None,
    tol: ToleranceSource | None = None,
    *,
    rtol: ToleranceSource | None = None,
    where: str | Iterable[str] | None = None,
    solve: Ranges | None = None,
    target: "Columns | FormulaSource | None" = None,
    method: str | None = None,
    max_depth: int | None = None,
    side: Literal["above", "below"] | None = None,
    precision: Precision | None = None,
    inputs: Columns | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    labels: bool = False,
    shape: ShapeSource | None = None,
    lipschitz: float | None = None,
    envelopes: bool = False,
    activation: str | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Built:
    """A network for a formula, a table or a mesh, with a certificate that includes rounding.

    **A formula** is a string, a SymPy expression, or a list of those for several outputs. The network is proved to be
    within `tol` (default 1e-6) of it on the whole box. `on` gives each variable its range, in the order of the
    network's inputs, as in `{"x": (0, "pi/2")}` or `["x=0:pi/2"]`; a lone variable needs no name. `max_depth` limits
    the hidden layers. With `side`, the network stays "above" or "below" the formula. `precision` is that of the saved
    ONNX file: "float64" (the default), "float32-io" (casts around a float64 body) or "float32".

    By default a formula is compiled to a ReLU network, and fitted where the compiler cannot do what is asked; `method`
    "compile" or "fit" allows only the one. It may also name a theorem's construction: "shallow" (with `activation`),
    "spline", "grid", "taylor", "analytic" or "cached". These also take a `construct.Smooth`. docs/constructions.md
    describes them.

    **A fit** is the smallest smooth network that a search finds and can prove. With `rtol`, the error is at most
    `tol` + `rtol` |f|; both may be dictionaries by output. `where` is a condition that cuts the domain out of the box.
    With `solve`, which gives each unknown its range as `on` does, the formula is an equation and the network its root.
    `shape` is proved too, as in "x=increasing,concave". `activation` is "isru", "tanh" or "relu". The same `seed` gives
    the same network, unless `timeout` (60 seconds) cuts the search short. A `ToleranceError` says what was reached.
    docs/fit.md describes it.

    **A Python function** of one number for each range in `on` is sampled and fitted, and its error is measured. It
    returns a number, several, or a dictionary; `target` may name them. docs/functions.md describes it.

    **A table** is a path or a pandas data frame. `target` names the columns to compute, from `inputs` or else from all
    the others. `method` is "fit", "mesh", "lipschitz" (with `lipschitz`, `envelopes` or `labels`), "shallow" (with
    `activation`) or "pieces" (with `tol` and `shape`). docs/tables.md describes them. A look-up map needs no
    `target`. `header` and `decimal` settle what the file leaves open. With `tol` or `rtol` it is fitted, with the
    options of a fit; `where` chooses rows.

    **A mesh** is a path or a `meshio.Mesh`, and `target` a field on its nodes or a formula in x, y and z.

    An option that does not apply is refused. `progress` is called with a line of text now and then.

    >>> built = build("sin(x)*y", on={"x": (0, "pi"), "y": (-1, 1)}, tol=1e-6)
    >>> built.error.basis, built.error.upper <= 1e-6
    ('proved', True)
    >>> built.network([[1.0, 0.5]]).round(5)
    array([[0.42074]])
    >>> build("1e13*exp(-15000/T)", on={"T": (300, 800)}, rtol=1e-3).relative <= 1e-3
    True
    >>> import pandas
    >>> build(pandas.DataFrame({"t": [0, 1, 2, 3], "v": [0, 1.01, 2, 0]}), target="v", tol=0.1).pieces
    2
    """
    method = None if method is None else str(method).strip().lower()
    options = Options(
        on=on, tol=tol, target=target, method=method, max_depth=max_depth, side=side, precision=precision,
        inputs=inputs, decimal=decimal, header=header, labels=bool(labels), shape=shape, lipschitz=lipschitz,
        envelopes=bool(envelopes), activation=activation, rtol=rtol, where=where, solve=solve, timeout=timeout,
        seed=seed,
    )  # fmt: skip
    progress = progress or silent

    # Each source's code is loaded only when it is needed.
    match source_kind(source, has_ranges=on is not None or solve is not None, has_target=target is not None):
        case "formula":
            from provenet.workflows.build.from_formula import build_from_formula

            return build_from_formula(source, options, progress)
        case "table":
            from provenet.workflows.build.from_table import build_from_table

            return build_from_table(source, options, progress)
        case "function":
            from provenet.workflows.build.from_function import build_from_function

            return build_from_function(cast(Callable[..., Any], source), options, progress)
        case _ if method == "fit" or not set(options.given()) <= {"target", "method"}:
            from provenet.workflows.build.from_mesh import fit_mesh

            return fit_mesh(source, options, progress)
        case _:
            from provenet.workflows.build.from_mesh import build_from_mesh

            options.refuse_others(("target",), "a mesh", common=("method",) if method == "mesh" else ())
            network = build_from_mesh(source, target, progress=progress)
            assert network.certificate is not None
            return Built(network, network.certificate, method="mesh")


def source_kind(source: Any, *, has_ranges: bool, has_target: bool) -> Literal["formula", "function", "table", "mesh"]:
    """Without ranges, a text is a path if it ends in a suffix, has a target or names a file."""
    if callable(source) and not is_sympy(source):
        return "function"
    is_path = isinstance(source, os.PathLike)
    if isinstance(source, str):
        if has_ranges:
            is_path = bool(_FILE_NAME.fullmatch(source)) and (os.path.isfile(source) or _names_a_data_file(source))
        else:
            is_path = bool(_FILE_NAME.fullmatch(source)) or has_target or os.path.isfile(source)
        if not is_path:
            return "formula"
    if is_frame(source) or (is_path and os.path.splitext(source)[1].lower() in TABLE_SUFFIXES):
        return "table"
    from provenet.workflows.build.from_mesh import is_mesh

    return "mesh" if is_mesh(source) else "table" if is_path or (has_target and not has_ranges) else "formula"


def looks_like_a_file(text: str) -> bool:
    """Whether a text ends in a suffix, and is no formula such as "x = 2.pi"."""
    return bool(_FILE_NAME.fullmatch(text)) and not re.search("[=()]", text)


def _names_a_data_file(text: str) -> bool:
    """Whether a text that names no file was still meant as one, and not as a formula such as "x = 2.pi"."""
    from provenet.workflows.build.from_mesh import is_mesh

    return not re.search("[=()]", text) and (os.path.splitext(text)[1].lower() in TABLE_SUFFIXES or is_mesh(text))


def is_table(reference: Any, *, has_ranges: bool) -> bool:
    """Whether what a network is checked against is a table or a mesh, and not a formula."""
    kind = "formula" if reference is None else source_kind(reference, has_ranges=has_ranges, has_target=False)
    if kind == "function":
        raise ProvenetError("nothing can be proved of a Python function; check against a formula or a table")
    return kind in ("table", "mesh")
