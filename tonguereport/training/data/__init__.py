"""Labelled photos: output, dividing and preparing them."""
