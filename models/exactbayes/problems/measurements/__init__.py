"""A normal mean and spread."""
