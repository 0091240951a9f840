"""Meshes in files: VTK reads its own formats, and meshio most others."""
