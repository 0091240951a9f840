"""The functions that stand for a formula in others, and other names for the very same function.

Saved proofs are tied to what a formula means in normal form, so a definition must not change once it is released.
"""

_WRITTEN_OUT = {
    "pow(x, y)": "x^y",
    "square(x)": "x^2",
    "rsqrt(x)": "1/sqrt(x)",
    "hypot(x, y)": "sqrt(x^2 + y^2)",
    "hypot(x, y, z)": "sqrt(x^2 + y^2 + z^2)",
    "exp2(x)": "2^x",
    "exp10(x)": "10^x",
    "logit(x)": "log(x) - log(1 - x)",
    "fdim(x, y)": "max(x - y, 0)",
    "fma(x, y, z)": "x*y + z",
    "sec(x)": "1/cos(x)",
    "csc(x)": "1/sin(x)",
    "cot(x)": "cos(x)/sin(x)",
    "sech(x)": "1/cosh(x)",
    "csch(x)": "1/sinh(x)",
    "coth(x)": "1/tanh(x)",
    "sind(x)": "sin(pi*x/180)",
    "cosd(x)": "cos(pi*x/180)",
    "tand(x)": "tan(pi*x/180)",
    "radians(x)": "pi*x/180",
    "degrees(x)": "180*x/pi",
    "ceil(x)": "-floor(-x)",
    "trunc(x)": "where(x >= 0, floor(x), ceil(x))",
    "round(x)": "where(x >= 0, floor(x + 1/2), ceil(x - 1/2))",
    "frac(x)": "x - floor(x)",
    "mod(x, y)": "x - y*floor(x/y)",
    "fmod(x, y)": "x - y*trunc(x/y)",
    "j0(x)": "besselj(0, x)",
    "j1(x)": "besselj(1, x)",
    "y0(x)": "bessely(0, x)",
    "y1(x)": "bessely(1, x)",
    "i0(x)": "besseli(0, x)",
    "i1(x)": "besseli(1, x)",
    "k0(x)": "besselk(0, x)",
    "k1(x)": "besselk(1, x)",
    "sign(x)": "where(x > 0, 1, x < 0, -1, 0)",
    "copysign(x, y)": "where(y >= 0, abs(x), -abs(x))",
    "heaviside(x)": "heaviside(x, 1/2)",
    "heaviside(x, y)": "where(x > 0, 1, x < 0, 0, y)",
}

# By name and number of arguments: the parameters, and the formula in them.
DEFINITIONS = {
    (name, len(parameters)): (parameters, body)
    for head, body in _WRITTEN_OUT.items()
    for name, *parameters in [head.translate(str.maketrans("(),", "   ")).split()]
}

SPELLINGS = {
    "abs": "fabs absolute",
    "min": "minimum fmin",
    "max": "maximum fmax",
    "clip": "clamp",
    "pow": "power",
    "log": "loge",
    "tan": "tg",
    "cot": "cotan ctg",
    "csc": "cosec",
    "csch": "cosech",
    "asin": "arsin",
    "acos": "arcos",
    "atan": "atn arctg artan",
    "sigmoid": "expit logistic",
    "sign": "sgn",
    "atan2": "arctan2",
    "besselj": "jn jv",
    "bessely": "yn yv",
    "besseli": "iv",
    "besselk": "kn kv",
    "radians": "deg2rad",
    "degrees": "rad2deg",
}
