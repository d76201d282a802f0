"""`diff`: how two streams differ in effect."""
