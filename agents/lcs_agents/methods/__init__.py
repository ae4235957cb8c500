"""The classifier systems: for each, its settings, its kernels and its agent class."""
