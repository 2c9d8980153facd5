"""Fuzzes Arrow layouts, streams and the index's filters against plain rows and a scan."""

import warnings

import numpy as np
from support.index_filters import check_filters
from support.layouts import check_layouts

from .harness import fuzz, read_options


def check(rng):
    return rng.choice([check_layouts, check_filters])(np.random.default_rng(rng.getrandbits(64)))


if __name__ == "__main__":
    warnings.simplefilter("error")
    check_layouts(np.random.default_rng(0))  # the libraries start their threads before the cap
    fuzz(read_options(__doc__), check, spare_bytes=8 * 2**30)
