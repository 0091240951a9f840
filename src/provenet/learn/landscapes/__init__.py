"""The loss as a function of the parameters: slices, descending paths and the Hessian."""

__all__: list[str] = []
