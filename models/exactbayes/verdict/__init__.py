"""Draws and an exact posterior in, a comparison out. Nothing here knows a problem."""
