"""What the driver writes into descriptor sets and its other tables of descriptors."""
