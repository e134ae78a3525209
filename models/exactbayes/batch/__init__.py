"""Many runs, one table: the gallery, the bench, and the grading of model files."""
