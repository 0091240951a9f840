"""The piecewise-linear interpolant on a simplicial mesh as a ReLU network. docs/proofs.md has the proof."""

from provenet.construct.mesh.interpolate import interpolate_mesh

__all__ = ["interpolate_mesh"]
