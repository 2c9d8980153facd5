"""Checks that run in processes of their own, once for each SIMD level."""

import os

import dwindle
import numpy as np

from support import (
    FORWARD,
    KERNELS,
    RANKED,
    SMALLEST_NORMAL,
    THREADED_ROWS,
    assert_same_bits,
    oracle,
)
from support.recall_oracle import RecallOracle
from support.recall_samples import DECAYS, SHAPES, draw_drawers, draw_query, draw_vectors
from support.tables import EVERY_FIELD, NOW, assert_ranked_as, sample_rows

# Every tail of a few 16-lane vectors, then both sides of each block and stretch edge.
LENGTHS = [
    *range(67),
    *(edge + step for edge in (256, 1024, 2048, 16_384, 32_768) for step in (-1, 0, 1, 17)),
]


def check_top(kernel, columns, scores, k):
    best = kernel.config.top_k(**columns, k=k)
    assert_same_bits(best.scores, np.sort(scores)[::-1][:k].copy())
    assert_same_bits(best.scores, scores[best.indices])
    assert len(set(best.indices.tolist())) == len(best)
    return best.indices


def lengths_and_positions():
    rng = np.random.default_rng(1)
    for name, kernel in KERNELS.items():
        columns = kernel.draw(rng, max(LENGTHS) + 20)
        whole = kernel(**columns)
        if name in FORWARD:
            kernel.assert_accurate(whole, **columns)
        for length in LENGTHS:
            rows = slice(length % 19, length % 19 + length)
            part = {argument: column[rows] for argument, column in columns.items()}
            assert_same_bits(kernel(**part), whole[rows])
            if name in RANKED:
                check_top(kernel, part, whole[rows], 5)


def threads(names=tuple(KERNELS)):
    rng = np.random.default_rng(2)
    for name in names:
        kernel = KERNELS[name]
        sample = kernel.draw(rng, 10_007)
        columns = {key: np.resize(column, THREADED_ROWS) for key, column in sample.items()}
        expected = np.resize(kernel(**sample), THREADED_ROWS)
        winners = []
        for count in (1, 2, 3):
            dwindle.set_num_threads(count)
            assert_same_bits(kernel(**columns), expected)
            if name in RANKED:
                winners.append(check_top(kernel, columns, expected, 100).tolist())
        assert all(found == winners[0] for found in winners)


def tables():
    rows = sample_rows(600)
    for blend in (dwindle.Tilt(0.5), dwindle.WeightedSum()):
        settings = {"now": NOW, "decay": EVERY_FIELD, "relevance": "relevance", "blend": blend}
        whole = dwindle.score(rows, **settings)
        explained = oracle.explain(rows, NOW, EVERY_FIELD, blend)
        assert_ranked_as(dwindle.rank(rows, 600, **settings), explained, 600)
        for length in (length for length in LENGTHS if length < 580):
            part = slice(length % 19, length % 19 + length)
            np.testing.assert_array_equal(dwindle.score(rows[part], **settings), whole[part])
            best = dwindle.rank(rows[part], 5, **settings).scores
            assert best.tolist() == sorted(whole[part][~np.isnan(whole[part])], reverse=True)[:5]


def whole_half_lives():
    rng = np.random.default_rng(3)
    config = dwindle.DecayConfig(floor=0)
    half_lives = np.float32([*range(1, 1001), *10 ** rng.uniform(-6, 6, 1000)])
    for halvings in (0, 1, 2, 4, 64):
        found = config.effective_importance(0.6, half_lives * halvings, half_life_days=half_lives)
        assert (found == np.float32(0.6 / 2**halvings)).all()
    halvings = np.arange(120, dtype=np.float32)
    for half_life in range(1, 400):
        found = dwindle.DecayConfig(half_life).factor(halvings * half_life)
        assert_same_bits(found, np.ldexp(np.float32(1), -np.arange(120)))


def any_half_life():
    """From a second to a thousand years, at ages from zero until after the curve underflows."""
    rng = np.random.default_rng(4)
    for half_life in np.geomspace(1 / 86_400, 365_250, 40).tolist():
        config = dwindle.DecayConfig(half_life)
        ages = np.float32(half_life * rng.uniform(0, 1, 1000) ** 3 * 140)
        found = config.factor(ages)
        expected = oracle.factor(config, ages)
        # Rounding the number of half-lives costs an error in proportion to it, on some levels.
        tolerance = 2.5e-7 + 4.2e-8 * ages / half_life
        assert (np.abs(found - expected) <= tolerance * expected + SMALLEST_NORMAL).all()
        column = np.full(len(ages), half_life, np.float32)
        assert_same_bits(config.factor(ages, half_life_days=column), found)


def floors():
    """A floor selects a faster loop. Its results must be those of no floor, raised to the floor."""
    rng = np.random.default_rng(5)
    base = np.float32(rng.choice([0, 1e-30, 0.6, 10], 4000))
    ages = np.float32(rng.uniform(-1, 1000, 4000))
    for floor in (1e-30, 1e-12, 1e-5, 0.05):
        boost = np.float32(floor * rng.choice([0, 1, 1.001, 2], 4000))
        for dtype in (np.float32, np.float64):
            columns = [column.astype(dtype) for column in (base, ages, boost)]
            bare = dwindle.DecayConfig(7, floor=0).effective_importance(*columns)
            config = dwindle.DecayConfig(7, floor=floor)
            for half_lives in (None, np.full(4000, 7, dtype)):
                found = config.effective_importance(*columns, half_life_days=half_lives)
                assert_same_bits(found, np.maximum(bare, np.float32(floor)))


def gate_boundary():
    config = dwindle.ConfidenceConfig()
    scores = config.confidence("claude_enrich", [6] * 33, 1, 0)
    assert (scores == np.float32(0.6)).all()
    assert (config.gate(scores, True) == dwindle.HookAction.DENY).all()


def recall_of_any_length():
    """Each level draws its own drawers and queries, so that together they try more."""
    rng = np.random.default_rng(list(dwindle.simd_level().encode()))
    for dimensions in (1, 3, 17, 100, 384, 1537):
        for shape in SHAPES:
            decay = DECAYS[rng.integers(len(DECAYS))]
            drawers = draw_drawers(rng, range(150), draw_vectors(rng, 150, dimensions, shape))
            expected = RecallOracle(drawers, decay)
            with dwindle.DrawerStore(":memory:", decay) as store:
                store.add(drawers)
                for vector in draw_vectors(rng, 4, dimensions, shape):
                    expected.check(store, draw_query(rng, vector))


def recall_on_threads():
    """9,000 vectors of this length are enough work to be shared."""
    rng = np.random.default_rng(list(dwindle.simd_level().encode()))
    vectors = np.concatenate([draw_vectors(rng, 1500, 384, shape) for shape in SHAPES])
    sample = draw_drawers(rng, range(499), vectors[:499])
    drawers = [sample[id % 499] | {"id": id, "vector": vectors[id]} for id in range(9000)]
    expected = RecallOracle(drawers)
    with dwindle.DrawerStore(":memory:") as store:
        store.add(drawers)
        for vector in vectors[::900]:
            query = draw_query(rng, vector) | {"vector": vector}
            dwindle.set_num_threads(2)
            found = expected.check(store, query)
            dwindle.set_num_threads(1)
            assert store.recall(**query)[:] == found[:]


def everything():
    lengths_and_positions()
    threads()
    tables()
    whole_half_lives()
    any_half_life()
    floors()
    gate_boundary()


def in_forked_child():
    names = ("importance", "subjective_value", "confidence")
    threads(names)
    if (child := os.fork()) == 0:
        status = 1
        try:
            threads(names)
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
