"""A model in, a reference posterior out: one module for each method."""
