"""Holds the echo engine against boundary elements, on shapes and scenes that are drawn from a seed."""
