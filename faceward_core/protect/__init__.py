"""Perturbation generators, attack objectives and the budget."""
