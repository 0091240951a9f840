"""`check` and `load`: a stored claim is derived again, or an error against a formula is enclosed."""

__all__: list[str] = []
