"""The configs, whose methods are the kernels, and the blends."""
