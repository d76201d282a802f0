"""GFXReconstruct's captures, binary or converted to JSON."""
