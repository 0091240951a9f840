"""The optimal reconstruction of a Lipschitz function, and the classifier that is made of it."""

__all__: list[str] = []
