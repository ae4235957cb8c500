"""Grid tasks: their maps, their dynamics, and what can be computed of them."""
