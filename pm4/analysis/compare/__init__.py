"""The one engine that compares two streams by their effect, for `check`, `diff` and `explain`.

One side is the *reference*: the lowered trace, or the first dump. The other is the *subject*.
"""
