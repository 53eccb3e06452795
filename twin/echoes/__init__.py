"""Echoes of objects: asymptotic where they are large against the wavelength, by boundary elements where not."""
