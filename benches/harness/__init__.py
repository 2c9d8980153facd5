"""Inputs, timing and reporting, for every benchmark."""
