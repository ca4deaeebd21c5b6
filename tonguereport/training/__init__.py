"""Data sets, the training loop, calibration and metrics."""
