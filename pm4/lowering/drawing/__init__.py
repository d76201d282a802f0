"""Draws: binding state and targets, and emitting what is dirty before the draw packets."""
