"""Retrieval: fetching until the answer is exact, and measuring and tuning settings."""
