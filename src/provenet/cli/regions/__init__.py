"""`provenet regions`."""

__all__: list[str] = []
