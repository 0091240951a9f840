"""Planning splines of degree four."""

__all__: list[str] = []
