"""A contract's calls as the first thing that a new process does: `--from-start`."""
