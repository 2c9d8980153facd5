"""Configs and errors as values."""

import copy
import dataclasses
import math
import pickle
from datetime import timedelta

import numpy as np
import pytest
from dwindle import (
    ConfidenceConfig,
    DecayConfig,
    DiscountConfig,
    FormatError,
    InputError,
)
from support import KERNELS, assert_same_bits, each, refused


def test_defaults():
    assert dataclasses.astuple(DecayConfig()) == (
        *(90, 0.05, 0.05, 0.3),
        *("exponential", 1, 0, None, "created_at"),
    )
    assert dataclasses.astuple(DiscountConfig()) == (1, 0.3, 0)
    assert dataclasses.astuple(ConfidenceConfig()) == (90, 1.5, 0.6, 0.3, None, "share")


NOT_NUMBERS = [math.nan, "soon", [1, 2], 1j]
BAD_FIELDS = {
    (DecayConfig, "half_life_days"): [0, -1, -math.inf, 1e-60, 1e39, None, timedelta(0)],
    (DecayConfig, "floor"): [-0.01, 1.01, None],
    (DecayConfig, "access_boost"): [-1, math.inf, 10**400],
    (DecayConfig, "access_boost_cap"): [-1, math.inf],
    (DecayConfig, "curve"): ["exp", None],
    (DecayConfig, "exponent"): [0.049, 20.01],
    (DecayConfig, "grace_days"): [-1, math.inf, np.timedelta64("NaT", "D")],
    (DecayConfig, "domain_half_lives"): [{"a": 0}, {"a": None}, {1: 5}],
    (DecayConfig, "age_from"): ["updated_at", None],
    (DiscountConfig, "time_unit"): [0, -1, math.inf, 1e-60, timedelta(1)],
    (DiscountConfig, "worth_waiting_threshold"): [-0.1, 1.1],
    (DiscountConfig, "prune_below"): [-1],
    (ConfidenceConfig, "half_life_days"): [0, -1],
    (ConfidenceConfig, "ref_boost"): [0.99, math.inf],
    (ConfidenceConfig, "deny_threshold"): [1.01],
    (ConfidenceConfig, "attach_threshold"): [-0.01, 0.61],
    (ConfidenceConfig, "confirmation_cap"): [0.99],
    (ConfidenceConfig, "contributor_rule"): ["solo"],
}


@pytest.mark.parametrize(("kind", "field"), BAD_FIELDS)
def test_a_bad_field_is_refused_at_construction(kind, field):
    for value in BAD_FIELDS[kind, field] + NOT_NUMBERS:
        with refused(field):
            kind(**{field: value})


@each("kernel", KERNELS)
def test_a_copied_config_is_equal_and_computes_the_same(rng, kernel):
    config, columns = kernel.config, kernel.draw(rng, 20)
    pickled = [pickle.loads(pickle.dumps(config, protocol)) for protocol in (2, 5)]
    for twin in [*pickled, copy.copy(config), copy.deepcopy(config), dataclasses.replace(config)]:
        assert twin == config
        assert hash(twin) == hash(config)
        assert_same_bits(getattr(twin, kernel.method)(**columns), kernel(**columns))


@pytest.mark.parametrize("kind", [DecayConfig, DiscountConfig, ConfidenceConfig])
def test_configs_are_frozen_and_compare_by_value(kind):
    first = dataclasses.fields(kind)[0].name
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(kind(), first, 5)
    assert len({kind(5), kind(5.0), kind(np.float32(5)), kind(6)}) == 2
    assert eval(repr(kind(5))) == kind(5)


def test_replace_takes_effect():
    assert dataclasses.replace(DecayConfig(), half_life_days=10).factor(10) == 0.5


def test_domain_half_lives_are_copied_and_frozen():
    given = {"news": 2, "law": math.inf}
    config = DecayConfig(domain_half_lives=given)
    given["news"] = 99
    twin = DecayConfig(domain_half_lives={"law": math.inf, "news": 2.0})
    assert config == twin == pickle.loads(pickle.dumps(config)) == copy.deepcopy(config)
    assert hash(config) == hash(twin)
    with pytest.raises(TypeError):
        config.domain_half_lives["news"] = 5


def test_an_input_error_names_the_place_and_the_value_and_pickles():
    with pytest.raises(ValueError, match=r"rate.*2.*-0\.25.*give") as caught:
        DiscountConfig().value_ratio(1, [0, 0, -0.25])
    twin = pickle.loads(pickle.dumps(caught.value))
    assert type(twin) is InputError
    assert (twin.argument, twin.row, str(twin)) == ("rate", 2, str(caught.value))


def test_a_format_error_is_a_value_error_and_pickles():
    twin = pickle.loads(pickle.dumps(FormatError("damaged")))
    assert (type(twin), str(twin)) == (FormatError, "damaged")
    assert isinstance(twin, ValueError)
