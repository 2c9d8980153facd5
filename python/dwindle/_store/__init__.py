"""The store of whole drawers, and one tenant's view of it."""
