"""Networks made from networks (Petersen and Zech, chapters 2, 5 and 7)."""

__all__: list[str] = []
