"""Plays the forger: finds the face afresh, swaps it, checks the swapper and scores the damage."""
