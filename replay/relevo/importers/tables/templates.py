"""promptfoo's templates. Its language, Nunjucks, is a port of Jinja, which fills them in here."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from relevo.importers.calls import Json
from relevo.importers.tables.columns import BadRow
from relevo.importers.tables.grids import cell_text

_TAG = re.compile(r"\{[{%#]")


class _FalseIfUndefined(StrictUndefined):
    """Lets `{% if name %}` test for a variable, while printing a missing one is an error."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


def rendered(template: Any, variables: Json) -> Any:
    """Fill in the variables in each text of a value."""
    if isinstance(template, list):
        return [rendered(item, variables) for item in template]
    if isinstance(template, dict):
        return {key: rendered(item, variables) for key, item in template.items()}
    if not isinstance(template, str) or not _TAG.search(template):
        return template
    try:
        return _compiled(template).render(variables)
    except (TemplateError, ArithmeticError, ValueError):
        raise BadRow("has a template with an unknown variable, filter or syntax") from None


@lru_cache(maxsize=256)
def _compiled(template: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        undefined=_FalseIfUndefined, keep_trailing_newline=True, finalize=_printed
    )
    environment.filters["dump"] = lambda value, *_: msgspec.json.encode(value).decode()
    return environment.from_string(template)


def _printed(value: Any) -> Any:
    """Print as JSON what Python would spell its own way, such as True."""
    return cell_text(value) if isinstance(value, bool | list | dict | None) else value
