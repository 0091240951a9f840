"""Taylor models (Berz and Makino 1998) on many boxes at once, in float64, with all rounding in their remainders.

They trust + - * / and sqrt of IEEE 754, and Arb for every other function.
"""

__all__: list[str] = []
