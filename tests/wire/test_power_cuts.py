"""benchmarks/wire.py cuts every recovery too; these cut a few."""

from dataclasses import replace

import pytest

from support.power_cuts import CHANGES, IN_PLACE, ONE_VERSION_SECTOR, RECORD_FIRST, cut_everywhere


@pytest.mark.parametrize("is_signed", [False, True], ids=["open", "locked"])
@pytest.mark.parametrize("name", CHANGES)
def test_board_comes_up_with_the_whole_old_policy_or_the_whole_new_one(name, is_signed):
    change = replace(CHANGES[name], is_signed=is_signed)
    tally = cut_everywhere(change, recut_every=60)
    assert tally.failures == []
    words = len(change.streamed.image) // 4 if change.streamed else 1
    assert tally.old + tally.new == tally.cuts >= 2 * words


@pytest.mark.parametrize("naive", [IN_PLACE, RECORD_FIRST], ids=["in place", "record first"])
def test_harness_catches_a_naive_updater(naive):
    assert cut_everywhere(CHANGES["stream over an old slot"], recut_every=0, edits=naive).failures


def test_harness_catches_a_version_that_a_cut_can_lose():
    change = replace(CHANGES["second stream"], is_signed=True)
    assert "the version is 0" in cut_everywhere(change, recut_every=0, edits=ONE_VERSION_SECTOR).failures[0]
