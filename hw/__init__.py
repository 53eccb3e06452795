"""The place for devices, capture and calibration. It holds no code yet."""
