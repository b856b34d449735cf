"""Seed lists: files of targets or terms, as people make them."""
