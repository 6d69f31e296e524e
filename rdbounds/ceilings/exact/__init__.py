"""The best tree within a family that can be searched whole."""
