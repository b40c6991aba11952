"""Face-swapping autoencoders, their loss and blending."""
