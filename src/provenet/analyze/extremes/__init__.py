"""The least and greatest value of each output, closed in on from both sides."""

__all__: list[str] = []
