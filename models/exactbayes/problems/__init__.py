"""One directory for each problem."""
