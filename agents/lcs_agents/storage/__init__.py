"""Files: the agents' archive, its migrations, and writing that never leaves half a file."""
