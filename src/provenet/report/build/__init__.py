"""Pictures of built networks."""

__all__: list[str] = []
