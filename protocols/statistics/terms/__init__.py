"""The kinds of term. Each is one file, and a line in `registry.py`."""
