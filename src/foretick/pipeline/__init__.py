"""A run's settings, its folder, and its stages in order."""
