"""Affine steps on forms. A step is merged into the form if that is exact, and else starts a new layer.

The exception is a form that is already `rounded`: a caveat covers it, so it takes further steps in float64.
A form with a `Roundoff` is merged only where no weights cancel, as the rounding of the steps would be lost with them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign import exactness, roundoff
from provenet.formats.onnx.foreign.exactness import Matrix, exact_product, exact_sum
from provenet.formats.onnx.foreign.neurons import Form
from provenet.formats.onnx.foreign.roundoff import Roundoff
from provenet.network import Conv
from provenet.network.activations import IDENTITY
from provenet.network.calculus.matrices import require_within_limits
from provenet.network.rounding import Precision
from provenet.numerics.array_types import Floats

# A merged matrix may have this many times the entries of its factors; a bottleneck stays a layer.
_GROWTH = 4
# Up to this many entries, any matrix is cheaper than a further layer.
_SMALL = 4096


def constant(values: Floats) -> Form:
    return Form({}, values)


def rounding(form: Form) -> Form:
    return replace(form, rounded=True)


def charged(form: Form, roundings: float, precision: Precision | None = None) -> Form:
    """The same values, in which a runtime may round each term so many more times."""
    return replace(form, roundoff=form.roundoff.charged(roundings, precision)) if form.roundoff else form


def cast(form: Form, to: Precision) -> Form:
    return replace(form, roundoff=form.roundoff.cast(to)) if form.roundoff and form.precision != to else form


def selected(form: Form, rows: NDArray[np.int64]) -> Form:
    if len(rows) == len(form) and np.array_equal(rows, np.arange(len(form))):
        return form
    if _has_conv(form) or (len(rows) > len(form) and any(_is_heavy(term, len(rows)) for term in form.terms.values())):
        form = form.held()
    terms = {group: term[rows] for group, term in form.terms.items()}
    return Form.made_from([form], terms, form.bias[rows], form.roundoff and form.roundoff.selected(rows))


def mapped(matrix: Matrix, form: Form) -> Form:
    """matrix @ form."""
    if not _has_conv(form) and all(_may_merge(matrix, term, form) for term in form.terms.values()):
        product = (lambda a, b: a @ b) if form.rounded else exact_product
        bias = product(matrix, form.bias[:, None]) if form.bias.any() else np.zeros((matrix.shape[0], 1))
        if bias is not None:
            terms = {group: product(matrix, term) for group, term in form.terms.items()}
            if all(term is not None for term in terms.values()):
                return Form.made_from([form], terms, bias[:, 0], _after(matrix, form))
    held = form.held()
    terms = {group: matrix @ term for group, term in held.terms.items()}
    return Form.made_from([held], terms, np.zeros(matrix.shape[0]), _after(matrix, held))


def scaled(form: Form, factors: Floats | float) -> Form:
    factors = np.broadcast_to(np.asarray(factors, np.float64), len(form))
    if (factors == 1).all():
        return form
    diagonal = sparse.diags_array(factors, format="csr")
    if _has_conv(form) and (form.rounded or exactness.exact_multiples(form.bias, factors)):
        terms = {group: _scaled_term(term, factors, form.rounded) for group, term in form.terms.items()}
        if all(term is not None for term in terms.values()):
            return Form.made_from([form], terms, form.bias * factors, _after(diagonal, form))
    return mapped(diagonal, form)


def convolved(conv: Conv, form: Form) -> Form:
    """conv @ form. A scale for each channel and any shift go into the convolution; other steps stay before it."""
    if (merged := _merged_convolution(conv, form)) is not None:
        return merged
    if (merged := _merged_convolution(conv, form.held())) is not None:
        return merged
    values = form.activated(IDENTITY)
    (group,) = values.terms
    return Form({group: conv}, np.zeros(conv.shape[0]), roundoff=_after(conv, values))


def added(first: Form, second: Form) -> Form:
    first, second = _levelled([first, second])
    if (total := _sum(first, second)) is None and (total := _sum(first.held(), second)) is None:
        total = _sum(first.held(), second.held())
    # Held forms have only ones for weights and no bias, so their sum is exact.
    assert total is not None
    return total


def stacked(forms: Sequence[Form]) -> Form:
    if len(forms) == 1:
        return forms[0]
    forms = [form.held() if _has_conv(form) else form for form in _levelled(forms)]
    terms = {}
    for group in dict.fromkeys(group for form in forms for group in form.terms):
        blocks = [form.terms.get(group, sparse.csr_array((len(form), group.size))) for form in forms]
        require_within_limits(sum(block.size for block in blocks))
        matrix = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
        dense_entries = sum(block.size for block in blocks if not sparse.issparse(block))
        terms[group] = matrix.toarray() if math.prod(matrix.shape) <= _GROWTH * dense_entries else matrix
    parts = _roundoffs(forms)
    bias = np.concatenate([form.bias for form in forms])
    return Form.made_from(forms, terms, bias, roundoff.stacked(parts) if parts else None)


def _roundoffs(forms: Sequence[Form]) -> list[Roundoff]:
    """One for each form, or none if none has any."""
    precision = next((form.precision for form in forms if form.precision), None)
    return [form.roundoff_in(precision) for form in forms] if precision else []


def _after(matrix: Matrix | Conv, form: Form) -> Roundoff | None:
    if form.roundoff is None:
        return None
    terms = form.terms.values()
    single = all(map(sparse.issparse, terms)) and bool(np.all(sum(np.diff(term.indptr) for term in terms) <= 1))
    return form.roundoff.mapped(matrix, single_terms=single, in_float64=form.rounded)


def _may_merge(matrix: Matrix, term: Matrix, form: Form) -> bool:
    return _stays_small(matrix, term) and (form.roundoff is None or _one_each(matrix, 1) or _one_each(term, 0))


def _one_each(matrix: Matrix, axis: int) -> bool:
    """Whether there is at most one nonzero entry along the axis."""
    return bool((matrix != 0).sum(axis=axis).max() <= 1)


def _levelled(forms: Sequence[Form]) -> list[Form]:
    """A form that has to wait for a deeper one does so in identity neurons, which costs no layer."""
    depth = max(form.latest().depth for form in forms)
    return [form.held() if form.terms and form.depth < depth else form for form in forms]


def _sum(first: Form, second: Form) -> Form | None:
    plus = (lambda a, b: a + b) if first.rounded or second.rounded else exact_sum
    terms, parts = {**first.terms, **second.terms}, _roundoffs([first, second])
    for group in first.terms.keys() & second.terms.keys():
        a, b = first.terms[group], second.terms[group]
        if isinstance(a, Conv) or isinstance(b, Conv):
            return None
        if sparse.issparse(a) != sparse.issparse(b):
            a, b = (term.toarray() if sparse.issparse(term) else term for term in (a, b))
        if parts and (parts[0].faint or parts[1].faint or ((a > 0) * (b < 0) + (a < 0) * (b > 0)).sum()):
            return None
        terms[group] = plus(a, b)
    bias = plus(first.bias, second.bias)
    if bias is None or any(term is None for term in terms.values()):
        return None
    total = parts[0].added(parts[1], in_float64=first.rounded or second.rounded) if parts else None
    return Form.made_from([first, second], terms, bias, total)


def _has_conv(form: Form) -> bool:
    return any(isinstance(term, Conv) for term in form.terms.values())


def _is_heavy(term: Matrix, rows: int) -> bool:
    """Whether so many copies of the term's rows would cost more than a layer that holds their sums."""
    longest = int(np.diff(term.indptr).max()) if sparse.issparse(term) else term.shape[1]
    return rows * longest > max(_SMALL, _GROWTH * (rows + term.size))


def _stays_small(a: Matrix, b: Matrix) -> bool:
    entries = a.shape[0] * b.shape[1]
    if sparse.issparse(a) and sparse.issparse(b):
        entries = min(entries, int(np.diff(b.indptr)[a.indices].sum(dtype=np.int64)))
    return entries <= max(_SMALL, _GROWTH * (a.size + b.size))


def _per_channel(values: Floats, channels: int) -> Floats | None:
    rows = values.reshape(channels, -1)
    return rows[:, 0] if (rows == rows[:, :1]).all() else None


def _scaled_kernel(conv: Conv, factors: Floats, may_round: bool) -> Conv | None:
    """`factors` broadcasts against the first two axes of the kernel."""
    factors = factors.reshape(factors.shape + (1,) * (conv.kernel.ndim - 2))
    if may_round or (factors == 1).all() or exactness.exact_multiples(conv.kernel, factors):
        return Conv(conv.kernel * factors, **conv.geometry)
    return None


def _scaled_term(term: Matrix, factors: Floats, may_round: bool) -> Matrix | None:
    if not isinstance(term, Conv):
        diagonal = sparse.diags_array(factors, format="csr")
        return diagonal @ term if may_round else exact_product(diagonal, term)
    channels = _per_channel(factors, len(term.kernel))
    return None if channels is None else _scaled_kernel(term, channels[:, None], may_round)


def _merged_convolution(conv: Conv, form: Form) -> Form | None:
    if len(form.terms) != 1:
        return None
    ((group, term),) = form.terms.items()
    if not sparse.issparse(term) or group.size != len(form) or np.count_nonzero(term.diagonal()) != term.nnz:
        return None
    channels, groups = _per_channel(term.diagonal(), conv.input_shape[0]), conv.geometry["groups"]
    if channels is None or not (form.rounded or _shifts_exactly(conv, form.bias)):
        return None
    factors = np.repeat(channels.reshape(groups, -1), len(conv.kernel) // groups, axis=0)
    merged = _scaled_kernel(conv, factors, form.rounded)
    if merged is None:
        return None
    return Form({group: merged}, conv.apply(form.bias), form.rounded, roundoff=_after(conv, form))


def _shifts_exactly(conv: Conv, shift: Floats) -> bool:
    if not shift.any():
        return True
    if not (exactness.in_range(conv.kernel) and exactness.in_range(shift)):
        return False
    fine = Conv(exactness.fineness(conv.kernel), **conv.geometry)
    return exactness.fits(conv.abs().apply(np.abs(shift)), fine.apply(exactness.fineness(shift)))
