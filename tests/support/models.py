"""Embedding models for the tests: a quick made-up one, and the real all-MiniLM-L6-v2."""

import functools
import re
import zlib
from pathlib import Path

import numpy as np

MINILM = "Xenova/all-MiniLM-L6-v2"
STAND_INS = Path(__file__).parent / "stand_ins"
"""A folder for `sys.path`, whose `sentence_transformers` runs `minilm` and needs no PyTorch."""


class WordModel:
    """Sums a random vector for each word. Models of two seeds have nothing in common."""

    def __init__(self, seed=0, size=64):
        self.seed = seed
        self.size = size
        self.batches = []

    def __call__(self, texts):
        self.batches.append(list(texts))
        return np.array([self.vector(text) for text in texts])

    def vector(self, text):
        words = re.findall(r"\w+", text.lower()) or [""]
        return sum(_word_vector(word, self.seed, self.size) for word in words)

    def texts_since(self):
        """The texts that it has embedded since this was last asked."""
        texts = [text for batch in self.batches for text in batch]
        self.batches.clear()
        return texts


@functools.cache
def _word_vector(word, seed, size):
    rng = np.random.default_rng([seed, zlib.crc32(word.encode())])
    return rng.standard_normal(size, np.float32)


@functools.cache
def minilm():
    """The real model as a function of texts. It skips the test if it cannot be downloaded."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_download("tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(_download("onnx/model_quantized.onnx"), options)

    def vector(text):
        ids = np.array([tokenizer.encode(text, padding=None).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        return session.run(None, inputs)[0][0].mean(axis=0)

    return lambda texts: np.array([vector(text) for text in texts])


def _download(name):
    import pytest
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        return try_to_load_from_cache(MINILM, name) or hf_hub_download(MINILM, name)
    except OSError as error:
        pytest.skip(f"{MINILM} cannot be downloaded: {error}")
