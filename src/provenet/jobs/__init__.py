"""Independent jobs in a local pool or on a cluster, and resuming them."""

__all__: list[str] = []
