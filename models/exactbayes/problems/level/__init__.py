"""A level that drifts."""
