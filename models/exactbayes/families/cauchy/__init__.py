"""A source that turns steadily, and whose rays land on a line."""
