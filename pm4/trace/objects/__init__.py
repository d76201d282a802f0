"""The objects that commands refer to: buffers, images, layouts, pipelines and render passes."""
