"""A column that looks like an absent field is refused wherever reading it could matter."""

from dataclasses import replace

import numpy as np
import pytest
from dwindle import DecayConfig, DrawerIndex, Schema, evaluate, rank, score, search
from support import advised, each, refused
from support.holders import NESTED
from support.tables import EVERY_FIELD, NOW, OLD, ago, columns_of

FROM_ACCESS = DecayConfig(age_from="last_accessed_at")
BY_DOMAIN = DecayConfig(domain_half_lives={"news": 45})

LOOK_ALIKES = {
    "importance": "importance_score importance_value importance_level importance_weight important",
    "last_accessed_at": """last_accessed last_access last_access_time last_accessed_on
        last_accessed_time last_access_date last_accessed_date last_access_at accessed_at accessed
        last_used last_used_at last_recalled_at last_retrieved_at""",
    "access_count": """accesses num_accesses times_accessed access_counter recall_count
        retrieval_count hit_count use_count""",
    "domain": "domain_name category",
    "pinned": "is_pinned pin",
    "expires_at": """expires expire expires_on expires_date expiry expiry_at expiry_date expiry_time
        expiration expiration_at expiration_date expiration_time expire_date expire_time valid_until
        valid_to invalid_at""",
}


@pytest.mark.parametrize("field", LOOK_ALIKES)
def test_every_look_alike_and_typo(field):
    typos = [field[1:], f"{field}s", f"{field[:2]}x{field[3:]}", field[1] + field[0] + field[2:]]
    for name in [*LOOK_ALIKES[field].split(), *typos]:
        for spelt in (name, name.title().replace("_", "")):
            with refused(field, match=repr(spelt)):
                rank([OLD, OLD | {spelt: 1}], decay=EVERY_FIELD)


@each("hold", NESTED)
@pytest.mark.parametrize(
    ("field", "name", "value", "read"),
    [
        ("last_accessed_at", "last_accessed", NOW, 1),
        ("expires_at", "expiresOn", ago(1), np.nan),
        ("expires_at", "expirse_at", ago(1), np.nan),
        ("expires_at", "valid_to", ago(1), np.nan),
        ("expires_at", "invalid_at", ago(1), np.nan),
        ("pinned", "is_pinned", True, 1),
        ("importance", "importance_score", 0.4, 0.2),
        ("access_count", "hit_count", 2, 0.6),
        ("domain", "category", "news", 0.25),
    ],
)
def test_the_advice_works(hold, field, name, value, read):
    decay = {"last_accessed_at": FROM_ACCESS, "domain": BY_DOMAIN}.get(field, DecayConfig())

    def scored(schema):
        return score(hold([OLD | {name: value}]), now=NOW, decay=decay, schema=schema)[0]

    with refused(field, match=name) as caught:
        scored(Schema())
    *reading, ignoring = advised(caught)
    np.testing.assert_allclose(scored(Schema(**{field: name})), read, 1e-6)
    assert all(schema == Schema(**{field: name}) for schema in reading)
    assert scored(ignoring) == 0.5


def test_every_call_that_reads_drawers_refuses_one():
    rows, index = [OLD | {"is_pinned": True, "score": 1, "query": 1, "label": 1}], DrawerIndex()
    for call in (
        rank,
        score,
        index.add,
        lambda rows: search(lambda n: rows, relevance="score"),
        lambda rows: evaluate(rows, query="query", label="label", relevance="score"),
    ):
        with refused("pinned", match=r"Schema\(pinned='is_pinned'\)"):
            call(rows)
    assert len(index) == 0


@each("hold", NESTED)
@each(
    "harmless",
    {
        "a field that is never scored": {"group_id": 7, "user_id": 7, "tenant": "a"},
        "what only a store keeps": {"text": "a", "embedding": [1.0], "page_content": "a"},
        "an access, with age from creation": {"last_accessed": NOW},
        "a domain, with no half-lives": {"category": "news", "domain_name": "news"},
        "a count, with no boost": {"hit_count": 3},
        "only nulls": {"valid_to": None, "is_pinned": None},
        "beside the field itself": {"pinned": False, "is_pinned": True},
    },
)
def test_one_that_cannot_change_the_result_is_passed_over(hold, harmless):
    assert score(hold([OLD | harmless]), now=NOW, decay=DecayConfig(access_boost=0))[0] == 0.5


def test_one_that_the_call_reads_for_something_else_is_passed_over():
    rows = [OLD | {"category": "news", "importance_score": 0.5, "valid_to": ago(-1)}]
    options = {"now": NOW, "decay": BY_DOMAIN, "schema": Schema(last_accessed_at="valid_to")}
    assert rank(rows, per="category", relevance="importance_score", **options).ids == [1]


def test_naming_a_fields_column_settles_its_look_alikes():
    rows = [OLD | {"ttl": ago(-1), "valid_to": ago(1)}]
    assert rank(rows, now=NOW, schema=Schema(expires_at="ttl")).ids == [1]


def test_ordinary_neighbours_are_no_look_alikes():
    names = """updated_at score content user_id title count memory hash metadata agent_id run_id
        text source page version vector payload shard_key order_value distance document uri tags
        author deleted_at created_by description role actor_id namespace key value imported
        domain_id pinned_by groups_seen categories valid_from valid_at ids"""
    assert rank([OLD | dict.fromkeys(names.split(), "x")], now=NOW, decay=EVERY_FIELD).ids == [1]


@pytest.mark.parametrize("other", ["expiresAt", "valid_to"])
def test_a_second_name_in_other_rows(other):
    rows = [OLD | {"expires_at": ago(-1)}, OLD | {other: ago(1)}]
    with refused("expires_at", match=repr(other)) as caught:
        rank(rows, now=NOW)
    assert len(rank(rows, now=NOW, schema=advised(caught)[0])) == 2


@each("hold", NESTED)
def test_a_second_spelling_in_a_table_made_from_such_rows(hold):
    rows = [OLD | {"expires_at": ago(-1), "expiresAt": None}]
    assert len(rank(hold(rows), 1, now=NOW)) == 1
    rows.append(OLD | {"expires_at": None, "expiresAt": ago(1)})
    with refused("expires_at", match="'expiresAt'"):
        rank(hold(rows), now=NOW)


def test_reading_a_look_alike_never_leaves_its_other_spelling_unread():
    rows = [OLD | {"valid_to": ago(-1)}, OLD | {"validTo": ago(1)}]
    with refused("expires_at") as caught:
        rank(rows, now=NOW)
    with refused("expires_at", match="one spelling"):
        rank(rows, now=NOW, schema=advised(caught)[0])


@each("hold", {name: hold for name, hold in NESTED.items() if name != "rows"})
def test_age_from_an_access_that_a_table_lacks(hold):
    with refused("last_accessed_at", match="age_from") as caught:
        rank(hold([OLD]), decay=FROM_ACCESS)
    [schema] = advised(caught)
    assert score(hold([OLD]), now=NOW, decay=FROM_ACCESS, schema=schema)[0] == 0.5


def test_rows_may_all_lack_an_access():
    schema = Schema()
    assert score([OLD], now=NOW, decay=FROM_ACCESS, schema=schema) == [0.5]
    nested, schema = columns_of([{"payload": OLD}]), replace(schema, root="payload")
    assert score(nested, now=NOW, decay=FROM_ACCESS, schema=schema) == [0.5]
