"""The eight schools and their funnel (Rubin 1981)."""
