"""What networks cannot do: lower bounds, the separation of depths, and the shape of the set of networks."""
