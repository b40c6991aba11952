"""Whole jobs, from files to files. These are the Python API."""
