"""Reading and writing a trace as JSON."""
