"""B-splines as networks of rectified power units."""

__all__: list[str] = []
