"""`explain`: what a program or a dump does, at a glance and in detail."""
