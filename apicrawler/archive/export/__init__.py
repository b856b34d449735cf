"""Datasets, derived from the WARCs."""
