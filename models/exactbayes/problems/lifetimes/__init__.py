"""Times to failure, where most units are still running."""
