"""The convergence theorems, as bounds to hold beside a run."""

__all__: list[str] = []
