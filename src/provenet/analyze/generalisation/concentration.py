"""The inequalities of Markov, Chebyshev and Hoeffding (Lemma A.20 to Theorem A.23)."""

from flint import arb

from provenet.analyze.generalisation.arguments import checked_range
from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number, positive, whole_number
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import up


@proof_arithmetic()
def tail_bound(
    deviation: float,
    samples: int = 1,
    *,
    mean_deviation: float | None = None,
    variance: float | None = None,
    value_range: tuple[float, float] | None = None,
) -> Certificate:
    """The probability that the mean of n independent variables misses its expectation by eps or more.

    It is the least of what follows from the facts given about each variable X: `mean_deviation` >= E|X - EX| gives
    Markov's mean_deviation / eps, `variance` gives Chebyshev's variance / (n eps^2), and `value_range` = (a, b) gives
    Hoeffding's 2 exp(-2 n eps^2 / (b - a)^2).

    >>> tail = tail_bound(0.1, 200, variance=0.25, value_range=(0, 1))
    >>> round(tail.upper, 4), tail.method
    (0.0366, "Hoeffding's inequality (Theorem A.23)")
    """
    eps, n = arb(positive(deviation, "deviation")), whole_number(samples, "samples", least=1)
    options = []
    if mean_deviation is not None:
        tail = _moment(mean_deviation, "mean_deviation") / eps
        options.append((up(tail), "Markov's inequality (Lemma A.20)", f"a mean deviation of at most {mean_deviation}"))
    if variance is not None:
        tail = _moment(variance, "variance") / (n * eps * eps)
        options.append((up(tail), "Chebyshev's inequality (Theorem A.22)", f"a variance of at most {variance}"))
    if value_range is not None:
        a, b = checked_range(value_range, "value_range")
        tail = 2 * (-2 * n * (eps / (arb(b) - a)) ** 2).exp()
        options.append((up(tail), "Hoeffding's inequality (Theorem A.23)", f"its values in [{a}, {b}]"))
    if not options:
        raise ProvenetError("a tail bound needs at least one of mean_deviation, variance and value_range")
    upper, method, fact = min(options)
    return Certificate(
        quantity=f"probability that a mean of {n:,} misses its expectation by {deviation} or more",
        lower=0.0,
        upper=min(upper, 1.0),
        basis="assumed",
        assumptions=("the variables are independent", f"each has {fact}"),
        method=method,
    )


def _moment(value: float, what: str) -> arb:
    if finite_number(value, what) < 0:
        raise ProvenetError(f"{what} cannot be negative, and is {value!r}")
    return arb(float(value))
