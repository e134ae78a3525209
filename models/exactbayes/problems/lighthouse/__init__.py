"""Paintball with an endless shore (after Sivia and Skilling 2006)."""
