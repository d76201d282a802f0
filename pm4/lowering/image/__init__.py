"""What the driver makes of images: their metadata and where it lies."""
