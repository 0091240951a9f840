"""The functions of the formula language: a few that are enclosed directly, and the others in terms of those."""

PRIMITIVE = {"abs", "exp", "log", "sqrt", "cbrt", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"}
PRIMITIVE |= {"asinh", "acosh", "atanh", "erf", "floor", "gamma", "lgamma", "lambertw"}
PRIMITIVE |= {"sinc", "exprel", "logrel"}  # (h(x) - h(0)) / x for sin(x), exp(x) and log(1 + x), and 1 at 0.

SYNONYMS = {"ln": "log", "fabs": "abs", "tgamma": "gamma", "clamp": "clip"}
SYNONYMS |= {"maximum": "max", "fmax": "max", "minimum": "min", "fmin": "min"}
SYNONYMS |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}

# By name and number of arguments, which are called x, y and z.
DEFINED = {
    ("relu", 1): "max(x, 0)",
    ("clip", 3): "min(max(x, y), z)",
    ("fdim", 2): "max(x - y, 0)",
    ("pow", 2): "x^y",
    ("fma", 3): "x*y + z",
    ("square", 1): "x^2",
    ("rsqrt", 1): "1/sqrt(x)",
    ("hypot", 2): "sqrt(x^2 + y^2)",
    ("hypot", 3): "sqrt(x^2 + y^2 + z^2)",
    ("exp2", 1): "2^x",
    ("exp10", 1): "10^x",
    ("log2", 1): "log(x)/log(2)",
    ("log10", 1): "log(x)/log(10)",
    ("expm1", 1): "exp(x) - 1",
    ("log1p", 1): "log(1 + x)",
    ("erfc", 1): "1 - erf(x)",
    ("logit", 1): "log(x) - log(1 - x)",
    ("sec", 1): "1/cos(x)",
    ("csc", 1): "1/sin(x)",
    ("cot", 1): "cos(x)/sin(x)",
    ("sech", 1): "1/cosh(x)",
    ("csch", 1): "1/sinh(x)",
    ("coth", 1): "1/tanh(x)",
    ("radians", 1): "pi*x/180",
    ("degrees", 1): "180*x/pi",
    ("sind", 1): "sin(pi*x/180)",
    ("cosd", 1): "cos(pi*x/180)",
    ("tand", 1): "tan(pi*x/180)",
    ("sigmoid", 1): "1/(1 + exp(-x))",
    ("silu", 1): "x*sigmoid(x)",
    ("softplus", 1): "log(1 + exp(x))",
    ("mish", 1): "x*tanh(softplus(x))",
    ("gelu", 1): "x*(1 + erf(x/sqrt(2)))/2",
    ("elu", 1): "max(x, 0) + exp(min(x, 0)) - 1",
    ("ceil", 1): "-floor(-x)",
    ("frac", 1): "x - floor(x)",
    ("trunc", 1): "where(x >= 0, floor(x), ceil(x))",
    ("round", 1): "where(x >= 0, floor(x + 1/2), ceil(x - 1/2))",
    ("mod", 2): "x - y*floor(x/y)",
    ("fmod", 2): "x - y*trunc(x/y)",
    ("sign", 1): "where(x > 0, 1, x < 0, -1, 0)",
    ("copysign", 2): "where(y >= 0, abs(x), -abs(x))",
    ("heaviside", 1): "heaviside(x, 1/2)",
    ("heaviside", 2): "where(x > 0, 1, x < 0, 0, y)",
    ("atan2", 2): "where(y > 0, atan(x/y), x > 0, pi/2 - atan(y/x), x < 0, -pi/2 - atan(y/x), pi)",
}
