"""A small network for a Python function, which can only be sampled. Its error is measured."""

__all__: list[str] = []
