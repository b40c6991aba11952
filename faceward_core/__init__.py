"""Plain PyTorch, NumPy and scikit-learn, without Lightning."""
