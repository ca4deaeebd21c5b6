"""Measuring and explaining a model."""
