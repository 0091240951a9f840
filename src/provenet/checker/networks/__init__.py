"""What the checks of all built networks share: the file, the claim, covers and polylines."""
