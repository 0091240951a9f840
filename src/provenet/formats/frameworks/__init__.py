"""Models that live in another library's objects."""

__all__: list[str] = []
