"""What draws and dispatches share: user data, DMA and conditions; and the dispatch itself."""
