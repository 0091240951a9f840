"""The evidence that a built network's file carries for the independent checker: see docs/certificate-format.md."""

__all__: list[str] = []
