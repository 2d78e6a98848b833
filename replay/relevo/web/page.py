"""Builds one HTML file that holds its own script, styles and data, and can load nothing else."""

import base64
import hashlib
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

BLANK_PAGE = Path(__file__).with_name("templates") / "page.html"
"""The template that every page extends."""

_IMPORT = re.compile(r'^(?:import \{[^}]*\} from|@import) "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


class LazyLists:
    """Holds the long lists of a page in blocks, which lazy.js reads."""

    _BLOCK_SIZE = 250
    # A browser parses this much JSON in a few milliseconds. Unpacking it would delay a search.
    _PLAIN_BYTES = 4_000_000

    def __init__(self) -> None:
        self.blocks: list[Markup] = []

    def add_plain(self, items: Sequence[object]) -> list[int]:
        """Hold a list that is needed at once. Return the argument for lazy.js's `plainList`.

        A browser reads many small blocks twice as fast as one large one.
        """
        size, first = self._BLOCK_SIZE, len(self.blocks)
        self.blocks += (_embedded(items[at : at + size]) for at in range(0, len(items), size))
        return list(range(first, len(self.blocks)))

    def add(self, items: Sequence[object]) -> dict[str, object]:
        """Pack all but a long list's first block. Return the argument for lazy.js's `lazyList`."""
        is_long = len(msgspec.json.encode(items)) > self._PLAIN_BYTES
        size, first = self._BLOCK_SIZE if is_long else len(items) or 1, len(self.blocks)
        self.blocks += (_packed(items[at : at + size]) for at in range(size, len(items), size))
        return {"start": items[:size], "firstBlock": first, "length": len(items)}


def render_page(
    template: Path,
    entry: Path,
    data: object,
    *,
    served: bool,
    lazy: LazyLists | None = None,
    **values: Any,
) -> str:
    """Fill a template with `entry.js`, `entry.css`, all that they import, and `data` as JSON.

    Only a `served` page may make requests, and only to its own server.
    """
    script = _EXPORT.sub("", _inline(entry.with_suffix(".js"), set()))
    style = _inline(entry.with_suffix(".css"), set())
    policy = [
        "default-src 'none'",
        f"script-src {_hash(script)}",
        f"style-src {_hash(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        # With no Trusted Types policy allowed, the browser rejects innerHTML and similar calls.
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
        *(["connect-src 'self'"] if served else []),
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, BLANK_PAGE.parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render(
        policy="; ".join(policy),
        script=Markup(script),
        style=Markup(style),
        data=_embedded(data),
        data_blocks=lazy.blocks if lazy else (),
        **values,
    )


def _embedded(data: object) -> Markup:
    # Without a "<" or a "&", no text can close the element that holds it, or be read as an entity.
    encoded = msgspec.json.encode(data)
    return Markup(encoded.replace(b"<", b"\\u003c").replace(b"&", b"\\u0026").decode())


def _packed(block: object) -> Markup:
    # Base64 is ASCII, which a browser parses twice as fast as text with other characters.
    return Markup(base64.b64encode(zlib.compress(msgspec.json.encode(block), level=4)).decode())


def _inline(path: Path, seen: set[Path]) -> str:
    """Read a file, with each import replaced by its text the first time that it occurs.

    The modules then share one scope, so their top-level names must differ.
    """
    path = path.resolve()
    if path in seen:
        return ""
    seen.add(path)
    return _IMPORT.sub(lambda found: _inline(path.parent / found[1], seen), path.read_text("utf-8"))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
