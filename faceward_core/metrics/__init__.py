"""Flicker, visibility and biometric error rates."""
