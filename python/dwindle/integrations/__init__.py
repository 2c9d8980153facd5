"""Adapters for `langchain`, `langgraph`, `llama_index`, `haystack`, `lancedb` and `dask`.

Each needs the extra of its name, and is loaded only when it is imported.
"""
