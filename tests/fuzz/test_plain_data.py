"""Replays the seeds and past findings of the target that the unit tests cannot."""

from pathlib import Path

import pytest

import plain_data

SEEDS = sorted(Path(__file__).with_name("seeds").glob("plain_data/*"))


@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: seed.name)
def test_seed_decodes_and_holds_the_invariants(seed):
    assert plain_data.plain.decode(seed.read_bytes())
    plain_data.attempt(seed.read_bytes())
