"""Tables and other data sets in files."""

__all__: list[str] = []
