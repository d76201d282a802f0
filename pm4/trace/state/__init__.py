"""What a command buffer has bound and set so far, and what a render pass stands for."""
