"""Planning the block for a function of one argument."""

__all__: list[str] = []
