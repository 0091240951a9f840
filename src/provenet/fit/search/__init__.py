"""The search for a small network that meets a tolerance on samples. It knows nothing of formulas or tables."""

__all__: list[str] = []
