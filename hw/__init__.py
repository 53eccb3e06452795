"""From the twin to the bench: capture, import, calibration and comparison."""
