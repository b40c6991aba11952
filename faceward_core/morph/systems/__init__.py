"""The detection systems, behind one interface."""
