import random
from pathlib import Path

import pytest
from rapidfuzz.distance import Indel

import relevo.reports.html

pytestmark = pytest.mark.browser


def without(text, ranges):
    for start, end in reversed(ranges):
        text = text[:start] + text[end:]
    return text.split()


def test_the_diff_is_a_shortest_one(visit):
    rng = random.Random(0)
    pairs = [
        [rng.choices(("sí", "no", "14", "días", ","), k=rng.randint(0, 25)) for _ in range(2)]
        for _ in range(500)
    ]
    texts = [[" ".join(words) for words in pair] for pair in pairs]
    source = (Path(relevo.reports.html.__file__).with_name("assets") / "diff.js").read_text("utf-8")
    script = f"texts => {{ {source.replace('export ', '')} return texts.map(t => wordDiff(...t)) }}"
    found = visit("about:blank").evaluate(script, texts)
    for (a, b), (before, after), (removed, added) in zip(pairs, texts, found, strict=True):
        common = without(before, removed)
        assert common == without(after, added)
        assert len(a) + len(b) - 2 * len(common) == Indel.distance(a, b)
