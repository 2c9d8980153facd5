"""Tables, rows and streams: which column holds which field, and what is missing."""
