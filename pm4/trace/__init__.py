"""The trace model: objects, commands, what each command does, and the rules that they keep."""
