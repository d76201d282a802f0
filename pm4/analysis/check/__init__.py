"""`check`: a dump against a trace."""
