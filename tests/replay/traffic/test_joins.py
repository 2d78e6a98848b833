import numpy as np
from hypothesis import given, strategies as st

from relevo.traffic import joins
from relevo.traffic.joins import NONE, RowsByHash, distinct, groups, match, previous_alike, roots

HASHES = st.integers(0, 4).map(lambda n: n * 0x3123456789ABCDEF)


@given(st.lists(HASHES, max_size=30))
def test_groups_and_previous_rows_agree_with_plain_loops(values):
    hashes = np.array(values, "u8")
    group, firsts = groups(hashes)
    previous = previous_alike(hashes)
    for row, value in enumerate(values):
        earlier = [at for at in range(row) if value and values[at] == value]
        assert previous[row] == (earlier[-1] if earlier else NONE)
        assert firsts[group[row]] == values.index(value) if value else group[row] == NONE


@given(st.lists(st.tuples(HASHES, HASHES), min_size=1, max_size=30))
def test_a_match_is_an_earlier_offer_and_is_shared_only_when_they_run_out(pairs):
    wanted, offered = (np.array(column, "u8") for column in zip(*pairs, strict=True))
    found = match(wanted, offered).tolist()
    for row, value in enumerate(wanted):
        earlier = [at for at in range(row) if value and offered[at] == value]
        assert found[row] in (earlier or [NONE])
        assert not earlier or found.count(found[row]) == 1 or found[row] == earlier[0]


@given(st.lists(HASHES | st.just(1), max_size=30))
def test_rows_are_listed_by_their_whole_hash(values):
    by_hash = RowsByHash(np.array(values, "u8"))
    for wanted in {*values, 2, 2**64 - 1} - {0}:
        rows = [row for row, value in enumerate(values) if value == wanted]
        assert by_hash[np.uint64(wanted)].tolist() == rows


@given(st.lists(st.integers(NONE, 9)))
def test_distinct_codes_are_listed_in_order(codes):
    assert distinct(np.array(codes, int)) == sorted(set(codes))


def test_leaving_out_unwanted_offers_changes_no_match(monkeypatch):
    chance = np.random.default_rng(0)
    hashes = chance.integers(0, 2**64, 3000, "u8")
    wanted = chance.choice(hashes[:500], 5000) * (chance.random(5000) < 0.3)
    offered = chance.choice(hashes[100:], 5000)
    quick = [match(wanted, offered, later_too).tolist() for later_too in (False, True)]
    monkeypatch.setattr(joins, "_FEW", 0)
    assert quick == [match(wanted, offered, later_too).tolist() for later_too in (False, True)]
    assert len(set(quick[0])) > 100


def test_roots_follow_long_chains_and_survive_a_cycle():
    assert not roots(np.arange(-1, 999)).any()
    assert len(roots(np.array([1, 2, 0]))) == 3
