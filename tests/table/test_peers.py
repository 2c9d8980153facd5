"""The settings in docs/ranking.md give the scores of the real Qdrant and LangChain."""

import math
from datetime import timedelta

import pytest
from dwindle import DecayConfig, Schema, Tilt, WeightedSum, rank, score
from support.tables import NOW, ago, sample_rows


@pytest.mark.parametrize(
    ("curve", "expression", "key"),
    [
        ("exponential", "ExpDecayExpression", "exp_decay"),
        ("gaussian", "GaussDecayExpression", "gauss_decay"),
        ("linear", "LinDecayExpression", "lin_decay"),
    ],
)
@pytest.mark.parametrize("midpoint", [0.2, 0.5])
def test_qdrant(rng, curve, expression, key, midpoint):
    qdrant = pytest.importorskip("qdrant_client")
    models, client = qdrant.models, qdrant.QdrantClient(":memory:")
    client.create_collection("drawers", models.VectorParams(size=3, distance="Cosine"))
    points = [
        models.PointStruct(
            id=number,
            vector=rng.random(3).tolist(),
            payload={"created_at": ago(rng.uniform(0, 60)).isoformat()},
        )
        for number in range(40)
    ]
    client.upsert("drawers", points)
    fading = models.DecayParamsExpression(
        x=models.DatetimeKeyExpression(datetime_key="created_at"),
        target=models.DatetimeExpression(datetime=NOW.isoformat()),
        scale=timedelta(days=20).total_seconds(),
        midpoint=midpoint,
    )
    terms = ["$score", getattr(models, expression)(**{key: fading})]
    search = {"query": [1.0, 0.5, 0.2], "limit": 40}
    hits = client.query_points("drawers", **search).points
    for formula, blend in [
        (models.MultExpression(mult=terms), Tilt(1)),
        (models.SumExpression(sum=terms), WeightedSum(1, 1, 0)),
    ]:
        theirs = client.query_points(
            "drawers",
            prefetch=models.Prefetch(**search),
            query=models.FormulaQuery(formula=formula),
            limit=40,
        ).points
        ours = rank(
            hits,
            40,
            now=NOW,
            relevance="score",
            decay=DecayConfig.from_scale(curve, 20, midpoint, floor=0),
            blend=blend,
            schema=Schema(created_at="payload.created_at"),
        )
        expected = {point.id: point.score for point in theirs}
        assert {hit.id: hit.score for hit in ours} == pytest.approx(expected, abs=1e-6)
        assert ours.ids[:10] == list(expected)[:10]


def test_langchain():
    retrievers = pytest.importorskip("langchain_classic.retrievers.time_weighted_retriever")
    theirs = retrievers.TimeWeightedVectorStoreRetriever.model_construct(
        decay_rate=0.001, other_score_keys=["importance"]
    )
    rows = [row for row in sample_rows(80) if (row["last_accessed_at"] or NOW) < NOW]
    rows = [row | {"pinned": None, "expires_at": None} for row in rows]
    documents = [retrievers.Document("", metadata=row) for row in rows]
    expected = [theirs._get_combined_score(d, d.metadata["relevance"], NOW) for d in documents]
    decay = DecayConfig(math.log(0.5) / math.log(1 - 0.001) / 24, age_from="last_accessed_at")
    ours = score(rows, now=NOW, relevance="relevance", decay=decay, blend=WeightedSum(1, 1, 1))
    assert ours.tolist() == pytest.approx(expected, abs=1e-6)
