"""What the docs and the examples use of sentence-transformers, without its PyTorch."""

import numpy as np
from support.models import minilm


class SentenceTransformer:
    """The real all-MiniLM-L6-v2. Any other name gives the same with its numbers shifted along."""

    def __init__(self, name):
        self._model = minilm()
        self._shift = 0 if name.endswith("all-MiniLM-L6-v2") else 1

    def encode(self, texts):
        return np.roll(self._model(texts), self._shift, axis=1)
