import re

from relevo_graders.patterns import lazy_pattern


def test_a_lazy_pattern_keeps_its_flags_and_its_source():
    pattern = lazy_pattern("a+", re.IGNORECASE)
    assert (pattern.pattern, pattern.findall("Aa b a"), pattern.findall("b")) == (
        "a+",
        ["Aa", "a"],
        [],
    )
