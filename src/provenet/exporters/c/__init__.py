"""A network as C99: each form of code, with a bound on its distance from the exact network."""

__all__: list[str] = []
