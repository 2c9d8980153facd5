"""Every reader agrees on what is null, so that no row is lost or stored without a word."""

import dwindle
import numpy as np
import pytest
from dwindle import DrawerIndex, InputError, Schema

NOW = "2026-06-01"
ODD_NULLS = [np.array([1_780_000_000, -(2**63)]), [NOW, "\ufeff"], [NOW, "NaT"], [NOW, " nan "]]


def update(table, **options):
    index = DrawerIndex()
    index.add({"id": [1, 2], "created_at": [NOW, NOW]})
    return index.update(table, **options)


@pytest.mark.parametrize("created_at", ODD_NULLS)
@pytest.mark.parametrize("read", [dwindle.rank, dwindle.score, DrawerIndex().add, update])
def test_a_time_that_reads_as_null_is_refused(read, created_at):
    with pytest.raises(InputError) as caught:
        read({"id": [1, 2], "created_at": created_at})
    assert (caught.value.argument, caught.value.row) == ("created_at", 1)


@pytest.mark.parametrize("created_at", ODD_NULLS)
def test_or_skipped_if_that_was_asked_for(created_at):
    table, schema, index = (
        {"id": [1, 2], "created_at": created_at},
        Schema(missing="skip"),
        DrawerIndex(),
    )
    assert index.add(table, schema=schema) == 1
    assert index.top().ids == dwindle.rank(table, schema=schema).ids == [1]


def test_the_ways_out_for_a_row_with_no_importance_keep_that_row():
    hits = [{"created_at": NOW, "score": 0.9}, {"created_at": NOW, "score": 0.2, "importance": 1}]
    with pytest.raises(
        InputError, match=r"importance at row 0 is missing; fill it in.*0\.5.*=False"
    ):
        dwindle.rank(hits, relevance="score")
    filled = dwindle.rank([{"importance": 0.5} | hit for hit in hits], relevance="score")
    ignored = dwindle.rank(hits, relevance="score", schema=Schema(importance=False))
    assert filled.indices.tolist() == ignored.indices.tolist() == [0, 1]


def test_a_name_that_looks_like_a_null_does_not_make_a_blank_line():
    with pytest.raises(InputError, match="created_at at row 0"):
        dwindle.rank([{"id": "Nat", "created_at": None}])


def test_a_hit_with_only_null_metadata_is_not_a_blank_line():
    pytest.importorskip("llama_index.core")
    from dwindle.integrations.llama_index import DecayPostprocessor
    from llama_index.core.schema import NodeWithScore, TextNode

    metadata = [{"created_at": NOW}, {"created_at": None, "title": ""}]
    hits = [NodeWithScore(node=TextNode(metadata=cells), score=0.5) for cells in metadata]
    with pytest.raises(InputError, match="created_at at row 1"):
        DecayPostprocessor().postprocess_nodes(hits)
