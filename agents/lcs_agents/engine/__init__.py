"""The compiled engine that all methods share.

State is NamedTuples of arrays, and kernels are free functions over it. `core.Engine` is the way
in from Python.
"""
