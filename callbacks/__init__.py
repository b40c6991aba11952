"""Measurements and pictures logged during training."""
