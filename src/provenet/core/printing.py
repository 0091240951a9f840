"""Numbers as text, rounded to the safe side."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal


def format_up(value: float, digits: int = 3) -> str:
    """Scientific notation that never understates, for printing an upper bound.

    >>> format_up(9.991e-7), format_down(9.999e-7)
    ('1.00e-06', '9.99e-07')
    """
    return _format(value, digits, ROUND_CEILING)


def format_down(value: float, digits: int = 3) -> str:
    return _format(value, digits, ROUND_FLOOR)


def format_outward(low: float, high: float, digits: int = 6) -> tuple[str, str]:
    """The ends of an enclosure, so that the printed range holds it.

    >>> format_outward(1 / 3, 2 / 3, digits=3)
    ('0.333', '0.667')
    """
    return _plain(rounded(low, digits, ROUND_FLOOR)), _plain(rounded(high, digits, ROUND_CEILING))


def format_inward(low: float, high: float, digits: int = 9) -> tuple[str, str]:
    """The ends of a domain, so that they read back as floats within it. A narrow one gets the digits that it needs.

    >>> format_inward(0.1, 2 / 3), format_inward(1700000004.25, 1700000096)
    (('0.1', '0.666666666'), ('1700000004.25', '1700000096'))
    """
    for shown in range(digits, 17):
        start, end = _end_within(low, shown, ROUND_CEILING), _end_within(high, shown, ROUND_FLOOR)
        lost = abs(float(start) - low) + abs(high - float(end))
        if lost <= 1e-6 * high - 1e-6 * low:
            return _plain(start), _plain(end)
    return format_exact(low), format_exact(high)


def format_exact(value: float) -> str:
    """The shortest text that reads back as this float, for a point, a threshold or a tolerance.

    >>> format_exact(1700000004.0), format_exact(1e-7)
    ('1700000004', '1e-07')
    """
    return _plain(Decimal(repr(float(value))))


def format_radius(radius: float, digits: int = 6) -> str:
    """A radius that reads back as no larger a float, so that it shows no larger a ball than was proved.

    >>> format_radius(2 / 255), format_radius(0.3)
    ('0.00784313', '0.3')
    """
    return _plain(_end_within(radius, digits, ROUND_FLOOR))


def _end_within(end: float, digits: int, inward: str) -> Decimal:
    closest = rounded(end, digits, ROUND_HALF_EVEN)
    return closest if float(closest) == end else rounded(end, digits, inward)


def rounded(value: float, digits: int, rounding: str) -> Decimal:
    return Context(digits, rounding).create_decimal(Decimal(float(value)))


def _format(value: float, digits: int, rounding: str) -> str:
    number = rounded(value, digits, rounding)
    return _scientific(f"{number:.{digits - 1}e}") if number.is_finite() and number else _plain(number)


def _plain(number: Decimal) -> str:
    if not number.is_finite():
        return str(float(number))
    number = number.normalize(Context(40)) if number else Decimal(0)
    written_out = -5 < number.adjusted() < min(16, len(number.as_tuple().digits) + 8)
    return f"{number:f}" if written_out else _scientific(f"{number:e}")


def _scientific(text: str) -> str:
    """With two digits in the exponent, as floats are printed."""
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent):+03d}"
