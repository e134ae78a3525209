"""The shares of several answers."""
