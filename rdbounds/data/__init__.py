"""From what users bring, a file or a frame, to typed values."""
