"""Two normal components."""
