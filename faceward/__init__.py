"""Defends faces against forgery: the command line and the Python API."""
