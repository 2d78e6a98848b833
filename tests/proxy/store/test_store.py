import os
import random
import shutil
import threading
import time
from pathlib import Path
from unittest.mock import patch

import lmdb
import msgspec
import pytest
from hypothesis import given, strategies as st

from relevo_proxy.errors import UserError
from relevo_proxy.keys import Key
from relevo_proxy.records import Feedback
from relevo_proxy.store import Store, append, files
from relevo_proxy.store.blocks import FORMAT, Block, Header
from relevo_proxy.store.tree import Tree
from relevo_proxy.store.writing import SegmentTaken, SegmentWriter, expire
from relevo_proxy.versions import StoredFormat
from support.recording import KEY, exchange, stored

FORMATS = Path(__file__).parents[3] / "fixtures" / "formats"
OTHER = Key(bytes(32))


def many(count, size=100):
    draw = random.Random(count)
    return [exchange(str(number), response=draw.randbytes(size)) for number in range(count)]


def live_segment(root, records, batch=1):
    writer = SegmentWriter(root, KEY.public)
    writer.publish()
    for start in range(0, len(records), batch):
        writer.write(records[start : start + batch])
    return writer


@given(batches=st.lists(st.lists(st.integers(0, 200_000), max_size=4), max_size=4), data=st.data())
def test_any_batches_are_read_resumed_and_fetched(tmp_path_factory, batches, data):
    root = tmp_path_factory.mktemp("store")
    records = [Feedback(id="f", at=2, ok=False, note="ñ")]
    writer = live_segment(root, records)
    for sizes in batches:
        batch = [exchange(f"{len(records)}.{size}", request=bytes(size)) for size in sizes]
        writer.write(batch)
        records += batch
    start = data.draw(st.integers(0, len(records)))
    with Store([root], KEY) as store:
        (segment,) = store.segments()
        assert segment.length == len(records)
        assert list(store.read(segment, start)) == list(enumerate(records))[start:]
        end = data.draw(st.integers(start, len(records)))
        assert list(store.read(segment, start, end)) == list(enumerate(records))[start:end]
        for position in data.draw(st.permutations(range(len(records)))):
            assert store.get(segment.name, position) == records[position]
        with pytest.raises(KeyError):
            store.get(segment.name, len(records))
        assert store.problems == []


def test_the_sample_of_format_1_opens():
    key = Key.parse((FORMATS / "key-1.txt").read_text(), "sample")
    call, feedback = stored(FORMATS / "store-1", key=key)
    assert call == exchange("sample", category="returns", latency_s=0.5)
    assert feedback == Feedback(id="sample", at=2.0, ok=False, note="Too short")


def test_a_newer_format_asks_for_an_update(tmp_path):
    path = tmp_path / "20990101T000000.0-0.mdb"
    path.touch()
    files.put(path, [Block(0, 0, msgspec.msgpack.encode(Header(FORMAT.version + 1)))])
    with pytest.raises(UserError, match="Update Relevo"):
        stored(tmp_path)


def test_files_are_private(tmp_path):
    append(tmp_path / "store", KEY.public, many(1))
    modes = [path.stat().st_mode & 0o777 for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o700, 0o600]


def test_a_failed_or_empty_append_leaves_nothing(tmp_path):
    def failing():
        yield from many(100, 100_000)
        raise UserError("bad line")

    with pytest.raises(UserError):
        append(tmp_path, KEY.public, failing())
    assert append(tmp_path, KEY.public, []) == 0
    assert list(tmp_path.iterdir()) == []


def test_a_store_is_not_continued_under_another_key(tmp_path):
    append(tmp_path, KEY.public, many(1))
    with pytest.raises(UserError, match=str(KEY.public)):
        append(tmp_path, OTHER.public, many(1))


def test_stores_read_as_one_and_copies_count_once(tmp_path):
    records = many(3)
    writer = live_segment(tmp_path / "replica", records[:1])
    shutil.copytree(tmp_path / "replica", tmp_path / "own" / "early-copy")
    writer.write(records[1:2])
    append(tmp_path / "own", KEY.public, records[2:])
    roots = [tmp_path / "own", tmp_path / "replica"]
    assert stored(*roots) == records
    assert Store(roots, KEY).erase({"0"}) == 1
    assert stored(roots[0]) == records[2:] and stored(roots[1]) == records[1:2]


def test_foreign_and_missing_stores_are_named_and_hide_nothing(tmp_path):
    append(tmp_path / "own", KEY.public, many(2))
    append(tmp_path / "foreign", OTHER.public, many(1))
    store = Store([tmp_path / name for name in ("own", "foreign", "typo")], KEY)
    assert [segment.length for segment in store.segments()] == [2]
    missing, foreign = store.problems
    assert "typo" in missing and str(OTHER.public) in foreign


def test_reading_keeps_up_with_a_writer(tmp_path):
    records = many(400)
    writing = threading.Thread(target=live_segment_that_rolls, args=(tmp_path, records))
    writing.start()
    store, read, reached = Store([tmp_path], KEY), [], {}
    while len(read) < len(records):
        for segment in store.segments():
            read += [record for _, record in store.read(segment, reached.get(segment.name, 0))]
            reached[segment.name] = segment.length
        time.sleep(0.003)
    writing.join()
    assert sorted(read, key=lambda record: int(record.id)) == records and store.problems == []


def live_segment_that_rolls(root, records):
    writer = live_segment(root, [])
    for record in records:
        try:
            writer.write([record])
        except SegmentTaken:
            writer = live_segment(root, [record])


def test_erasing_leaves_none_of_the_bytes(tmp_path):
    records = [*many(5), Feedback(id="2", at=3, ok=False)]
    writer = live_segment(tmp_path, records)
    append(tmp_path, KEY.public, [exchange("untouched")])
    append(tmp_path, KEY.public, [exchange("alone")])
    sealed = files.blocks_after(writer.path, 2, 1)[0].body
    store = Store([tmp_path], KEY)
    first, untouched, _ = store.segments()
    store.get(first.name, 2)

    assert store.erase(["2", "alone", "unknown"]) == 3
    assert sorted(record.id for record in stored(tmp_path)) == ["0", "1", "3", "4", "untouched"]
    assert untouched in store.segments()
    assert not any(sealed in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(KeyError):
        store.get(first.name, 2)
    with pytest.raises(SegmentTaken):
        writer.write(many(1))


def test_erasures_at_once_both_hold(tmp_path):
    append(tmp_path, KEY.public, many(2000))
    threads = [threading.Thread(target=Store([tmp_path], KEY).erase, args=([id],)) for id in "0123"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert stored(tmp_path) == many(2000)[4:]


def test_expiry_goes_by_the_last_write_which_erasing_does_not_renew(tmp_path):
    with patch("time.time", return_value=1000):
        append(tmp_path, KEY.public, many(2))
    append(tmp_path, KEY.public, [exchange("imported today", at=5.0)])
    Store([tmp_path], KEY).erase(["0"])
    assert expire(tmp_path, before=1000) == 0
    assert expire(tmp_path, before=time.time() - 60) == 1
    assert [record.id for record in stored(tmp_path)] == ["imported today"]


@pytest.mark.parametrize(
    ("damage", "least_left"),
    [
        (lambda data: data[: len(data) // 2], 30),
        (lambda data: bytes(8192) + data[8192:], 100),
        (lambda data: data[:200_000] + bytes(4096) + data[204_096:], 80),
        (lambda data: random.Random(1).randbytes(len(data)), 0),
        (lambda data: b"", 0),
    ],
    ids=["cut", "no-root", "hole", "noise", "empty"],
)
def test_damage_loses_only_what_it_touches(tmp_path, damage, least_left):
    records = many(100, 5000)
    path = live_segment(tmp_path, records).path
    append(tmp_path, KEY.public, [exchange("sound")])
    path.write_bytes(damage(path.read_bytes()))
    store = Store([tmp_path], KEY)
    *left, sound = [
        (segment.name, position, record)
        for segment in store.segments()
        for position, record in store.read(segment)
    ]
    assert sound[2].id == "sound" and len(left) >= least_left
    assert all(records[at] == record == store.get(name, at) for name, at, record in left)
    (problem,) = store.problems
    assert path.name in problem and "damaged" in problem


def test_blocks_cannot_be_swapped(tmp_path):
    path = live_segment(tmp_path, many(2)).path
    first, _ = files.blocks_after(path, 0, 10**6)
    with lmdb.open(str(path), subdir=False, lock=False) as file, file.begin(write=True) as edit:
        edit.put((2).to_bytes(8), Block(2, first.written_at, first.body).framed())
    assert [record.id for record in stored(tmp_path)].count("0") == 1


def test_no_corruption_crashes_a_reader_or_alters_a_record(tmp_path):
    records = many(300, 600)
    path = live_segment(tmp_path, records, batch=2).path
    whole = path.read_bytes()
    for seed in range(300):
        draw, data = random.Random(seed), bytearray(whole)
        for _ in range(draw.choice([1, 4, 30])):
            page = draw.choice([0, 1, draw.randrange(len(data) // 4096)]) * 4096
            data[page + draw.randrange(draw.choice([24, 160, 4096]))] = draw.randrange(256)
        path.write_bytes(data)
        store = Store([tmp_path], KEY)
        read = [item for segment in store.segments() for item in store.read(segment)]
        assert all(records[position] == record for position, record in read)
        # The one silent loss is a return to the commit before the last, as in LMDB itself.
        assert store.problems or len(read) >= len(records) - 2, seed


def test_the_tree_is_read_as_lmdb_reads_it(tmp_path):
    draw, path = random.Random(0), tmp_path / "deep"
    with lmdb.open(str(path), 2**28, subdir=False, lock=False, sync=False, lib_version=0) as file:
        with file.begin(write=True) as edit:
            for number in range(0, 6000, 2):
                edit.put(number.to_bytes(8), draw.randbytes(draw.choice([0, 1900, 9000])))
        assert file.stat()["depth"] >= 3 or os.sysconf("SC_PAGE_SIZE") > 4096
        with file.begin() as view:
            items = list(view.cursor())
    with path.open("rb") as opened:
        tree = Tree(opened.fileno())
        assert list(tree.items(b"")) == items and list(tree.items(None)) == items[-1:]
        for number in range(5999):
            assert next(tree.items(number.to_bytes(8))) == items[(number + 1) // 2]


@pytest.mark.parametrize("commits", [1, 2, 3])
def test_no_flipped_bit_in_a_meta_page_hides_a_record(tmp_path, commits):
    records = many(commits)
    path = live_segment(tmp_path, records).path
    sound, named = path.read_bytes(), 0
    # The page size, and the main tree's root, last page and transaction.
    offsets = [*range(40, 42), *range(128, 130), *range(136, 138), *range(144, 146), 151]
    for at in (page + offset for page in (0, os.sysconf("SC_PAGE_SIZE")) for offset in offsets):
        for bit in range(8):
            path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << bit]) + sound[at + 1 :])
            with Store([tmp_path], KEY) as store:
                found = [record for each in store.segments() for _, record in store.read(each)]
                assert found == records, (at, bit)
                named += path.name in "".join(store.problems)
    assert named > 50


def test_a_large_record_shares_a_block_with_small_ones(tmp_path):
    records = [*many(2), exchange("large", request=bytes(5 * 2**20), site="a"), *many(3)]
    append(tmp_path, KEY.public, records)
    assert stored(tmp_path) == records


def test_an_older_format_is_read_through_its_converters(tmp_path, monkeypatch):
    append(tmp_path, KEY.public, [exchange()])
    later = StoredFormat(FORMAT.version + 1, {FORMAT.version: lambda old: old | {"site": "new"}})
    monkeypatch.setattr("relevo_proxy.store.reading.FORMAT", later)
    assert stored(tmp_path) == [exchange(site="new")]
