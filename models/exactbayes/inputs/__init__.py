"""Users' tables and traces in, checked arrays out."""
