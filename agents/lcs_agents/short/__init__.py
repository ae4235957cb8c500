"""Short policies: an ordered list of rules over named numbers, and all that is done with one."""
