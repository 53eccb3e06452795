"""Triangle meshes: generated shapes, and files."""
