"""Labelled photos: reading, dividing and preparing them."""
