"""Deterministic quadrature, for up to three parameters."""
