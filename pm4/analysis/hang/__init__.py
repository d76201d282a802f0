"""`hang`: where the GPU stopped, and on what."""
