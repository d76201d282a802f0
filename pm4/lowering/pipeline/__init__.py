"""What the driver makes of pipelines: programs, user data and descriptors."""
