"""Linear regions in words, pictures and files."""

__all__: list[str] = []
