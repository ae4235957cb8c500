"""Boolean tasks: each step asks a question, and pays for the right answer."""
