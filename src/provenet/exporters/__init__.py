"""A network and its proof as C source or as a mixed-integer program."""

__all__: list[str] = []
