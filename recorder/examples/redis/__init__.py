"""With this file, mypy tells one adapter.py from another."""
