"""Echoes of rigid objects, by the Kirchhoff approximation with one bounce."""
