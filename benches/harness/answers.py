"""What it means for a peer's answer to agree with dwindle's."""

import numpy as np

from harness import data


def same_values(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= 1e-5 * ours.max()


def same_winners(job, columns):
    """Winners agree if their float64 values do, place by place, as peers break ties any way."""

    def values(winners):
        rows = np.asarray(getattr(winners, "indices", winners))
        assert len(np.unique(rows)) == len(rows)
        return _unclamped(job, *(columns[name][rows] for name in columns))

    return lambda ours, theirs: same_values(values(ours), values(theirs))


def _unclamped(job, *columns):
    if job == "table":
        importance, created_at, hits = columns
        age = (np.datetime64(data.NOW, "s") - created_at) / np.timedelta64(1, "D")
        return _unclamped("exponential", importance, age, hits * data.BOOST)
    columns = [column.astype(np.float64) for column in columns]
    if job == "discount":
        amount, delay, rate = columns
        return amount / (1 + rate * delay)
    if job == "confidence":
        source, confirmations, contributors, age, has_ref = columns
        score = np.take(data.SOURCE_SCORES, source.astype(int)) * np.log2(confirmations + 2)
        score *= contributors.clip(1, 3) / 3 * np.where(has_ref, data.REF_BOOST, 1)
        return score * np.exp2(-age / data.HALF_LIFE)
    base, age, boost = columns
    return base * np.exp2(-age / data.HALF_LIFE) + np.minimum(boost, data.CAP)
