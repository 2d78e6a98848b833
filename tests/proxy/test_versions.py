import pytest
from msgspec import Struct

from relevo_proxy.errors import UserError
from relevo_proxy.versions import StoredFormat


class Note(Struct):
    lines: list[str]


# Version 2 renamed `body` to `text`, 3 only added optional fields, and 4 split the text.
NOTES = StoredFormat(
    4, {1: lambda old: {"text": old["body"]}, 3: lambda old: {"lines": old["text"].split()}}
)


@pytest.mark.parametrize(
    "data",
    ['{"body": "a b"}', '{"format": 2, "text": "a b"}', '{"format": 4, "lines": ["a", "b"]}'],
)
def test_each_version_reads_as_the_current_one(data):
    assert NOTES.decode(data, Note, "note.json", "") == Note(["a", "b"])


def test_a_newer_or_damaged_file_is_named():
    with pytest.raises(UserError, match=r"note\.json is in format 5.*Update Relevo"):
        NOTES.decode('{"format": 5}', Note, "note.json", "")
    with pytest.raises(UserError, match=r"note\.json is damaged.*Delete it\.$"):
        NOTES.decode('{"format": 4', Note, "note.json", "Delete it.")
