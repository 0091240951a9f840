"""`verify` and `verify_all`."""

__all__: list[str] = []
