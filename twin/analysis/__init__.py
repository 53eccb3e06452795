"""The customary figures of a directivity: beams, differences between the ears, and notches."""
