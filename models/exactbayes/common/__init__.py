"""Errors, options, names, wording and progress: what every layer needs."""
