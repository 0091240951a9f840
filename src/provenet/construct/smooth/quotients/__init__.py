"""The identity and monomials, as difference quotients of a smooth activation."""

__all__: list[str] = []
