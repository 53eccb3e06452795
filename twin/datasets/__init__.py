"""Labelled echoes of random scenes, in zarr."""
