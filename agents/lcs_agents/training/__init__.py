"""Taking steps: in one env, a vector env or the compiled loop, watched by SB3's tools."""
