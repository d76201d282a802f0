"""`lint`: what is wrong with a dump or a trace."""
