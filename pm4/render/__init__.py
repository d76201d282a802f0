"""Results as text, JSON and HTML. Nothing here reads files or decides anything."""
