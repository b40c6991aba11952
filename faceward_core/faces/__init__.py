"""Detect, track, align, mask and cache faces, and paste them back."""
