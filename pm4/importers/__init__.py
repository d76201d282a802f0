"""Making a trace of whatever the user has: JSON, a GFXReconstruct capture or a kernel."""
