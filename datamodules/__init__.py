"""Data for training, and its augmentation."""
