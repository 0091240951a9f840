"""`provenet verify`."""

__all__: list[str] = []
