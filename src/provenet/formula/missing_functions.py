"""What to say of a function that formulas lack. A name is never matched by likeness: asinh is not sinh."""

import re

from provenet.formula.vocabulary import ALIASES, ARITY

# Other names for the very same function.
_SPELLINGS = {
    "asin": "arsin",
    "acos": "arcos",
    "atan": "atn arctg artan",
    "tan": "tg",
    "log": "loge",
    "abs": "fabs absolute",
    "min": "fmin",
    "max": "fmax",
    "clip": "clamp",
    "sigmoid": "expit logistic",
}

# For the names of each function, its arguments and a formula that is equal to it.
WRITTEN_OUT = {
    "log1p": ("x", "log(1 + x)"),
    "expm1": ("x", "exp(x) - 1"),
    "exp2": ("x", "2^x"),
    "exp10": ("x", "10^x"),
    "pow power": ("x, y", "x^y"),
    "square": ("x", "x^2"),
    "rsqrt": ("x", "1/sqrt(x)"),
    "cbrt": ("x", "max(x, 0)^(1/3) - max(-x, 0)^(1/3)"),
    "hypot": ("x, y", "sqrt(x^2 + y^2)"),
    "sec": ("x", "1/cos(x)"),
    "csc cosec": ("x", "1/sin(x)"),
    "cot cotan ctg": ("x", "cos(x)/sin(x)"),
    "sech": ("x", "1/cosh(x)"),
    "csch cosech": ("x", "1/sinh(x)"),
    "coth": ("x", "1/tanh(x)"),
    "asinh arsinh arcsinh": ("x", "log(x + sqrt(x^2 + 1))"),
    "acosh arcosh arccosh": ("x", "log(x + sqrt(x^2 - 1))"),
    "atanh artanh arctanh": ("x", "log((1 + x)/(1 - x))/2"),
    "sind": ("x", "sin(pi*x/180)"),
    "cosd": ("x", "cos(pi*x/180)"),
    "tand": ("x", "tan(pi*x/180)"),
    "erfc": ("x", "1 - erf(x)"),
    "logit": ("x", "log(x/(1 - x))"),
}


def advice_on(name: str) -> str:
    """The end of a message that refuses the function `name`."""
    lowered = name.lower()
    for names, (args, text) in WRITTEN_OUT.items():
        if lowered in names.split():
            return f"it is not available, but you can write {name}({args}) as {text}"
    for function, names in _SPELLINGS.items():
        if lowered in names.split():
            return f"did you mean {function}?"
    undoubled = re.sub(r"([a-z])\1", r"\1", lowered)
    if undoubled != lowered and (undoubled in ARITY or undoubled in ALIASES):
        return f"did you mean {undoubled}?"
    return f"it is not available; the functions are {', '.join(sorted(ARITY))}"
