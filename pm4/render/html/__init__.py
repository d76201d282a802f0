"""The one-file page."""
