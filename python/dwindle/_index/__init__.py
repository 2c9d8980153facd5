"""The index of drawers, and the store that keeps them in a file."""
