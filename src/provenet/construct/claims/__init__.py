"""What a built network claims. Each kind of proof is a class that saves, loads and checks itself."""

__all__: list[str] = []
