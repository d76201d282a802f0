"""`pm4 serve`: a local web page with an editor for a kernel."""
