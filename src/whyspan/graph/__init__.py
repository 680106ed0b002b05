"""The index, edges and slices."""
