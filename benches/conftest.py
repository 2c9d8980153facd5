import inspect

import pytest

from harness.race import Race


@pytest.fixture
def race(benchmark, request):
    """The test's race. Its docstring is the heading and the caption of its table."""
    race = Race(benchmark)
    benchmark.extra_info.update(about=inspect.getdoc(request.function), cases=race.cases)
    return race
