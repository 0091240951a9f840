"""The functions that a layer may apply. Most of them can be used in formulas too."""

__all__: list[str] = []
