"""Finding short lists of rules, and making them shorter. No module here plays an env."""
