"""Questions about streams and traces: check, diff, lint, hang, state and explain."""
