import pytest

from viashap.tables.cells import as_time


@pytest.mark.parametrize("clock", ["00:00:00+02{}:00", "{}:00:00", "00:{}", "25:61"])
def test_an_impossible_clock_is_no_time(clock):
    assert as_time("2021-01-05T" + clock.format("9" * 40)) is None
