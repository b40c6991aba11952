"""Make, describe and detect morphed portraits."""
