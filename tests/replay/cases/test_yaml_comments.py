import pytest

from relevo.cases.reading import comments_in


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("word", ["plain", "añadió 订单 😀" * 9])
def test_comments_are_listed_but_not_the_lines_of_a_string(word, newline):
    lines = [
        "# first",
        f"a: {word} # after plain text",
        f'b: "{word} # in quotes" # after quotes',
        "c: | # on a header",
        f"  x = '{word}'  # in a block",
        "  # in a block too",
        "",
        "# after a block",
        "d:",
        "  - |",
        "    ## A heading",
        "  # indented",
        "  - 'x # y' # last",
    ]
    assert [one.strip() for one in comments_in(newline.join(lines))] == [
        "first",
        "after plain text",
        "after quotes",
        "on a header",
        "after a block",
        "indented",
        "last",
    ]
