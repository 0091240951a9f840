"""Formulas by Python's own parser and mpmath, which share nothing with the checker."""

import re

import mpmath
from mpmath import mpf

BITS = 600
NUMERAL = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
SAME = "exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf floor gamma lambertw sinc hypot"
FUNCTIONS = {name: getattr(mpmath, name) for name in SAME.split()} | {
    "abs": abs,
    "max": max,
    "min": min,
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "lgamma": lambda x: mpmath.log(abs(mpmath.gamma(x))),
    "where": lambda test, a, b: a if test else b,
}


def outputs_at(formula, names, point):
    """The outputs of a formula whose terms are defined before they are read, or None if one is not real."""
    with mpmath.workprec(BITS):
        known = (
            FUNCTIONS | {"mpf": mpf, "pi": +mpmath.pi, "e": +mpmath.e} | dict(zip(names, map(mpf, point), strict=True))
        )
        parts, outputs = formula.split(";"), []
        for k, part in enumerate(parts):
            name, _, body = part.rpartition(" = ")
            try:
                value = eval(NUMERAL.sub(r"mpf('\g<0>')", body.strip()).replace("^", "**"), known)  # Our own texts.
            except (ZeroDivisionError, ValueError, TypeError):
                return None
            if not isinstance(value, mpf) or not mpmath.isfinite(value):
                return None
            known[name.strip()] = value
            if not name or not re.search(rf"\b{name.strip()}\b", ";".join(parts[k + 1 :])):
                outputs.append(value)
        return outputs


def real(rational):
    with mpmath.workprec(BITS):
        return mpf(int(rational.p)) / int(rational.q)
