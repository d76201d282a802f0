"""Fixed-function state as groups of registers.

Each group is a plain function. Its parameters name its inputs in the table of state, and it yields its writes.
`order` says when the driver emits which.
"""
