"""Finds rare kinds of call, such as one label's, that a sample may miss. See `grading.kinds`."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from relevo.cases import ToolKind, is_write
from relevo.grading.kinds import (
    FEWEST_LOSSES,
    REFUSAL_SIGNALS,
    Trait,
    field_of,
    rows_by_kind,
    traits_of_text,
)
from relevo.traffic import BITS, Column, Flag, Traffic, Units, distinct
from relevo_graders import Answer, Call, is_label, parse_json, parts_of

CALLS_TO_FIND_RARE_KINDS = 3000
_MOST_KINDS = 20
_MOST_CASES = 15
# Every kind gets 5 cases before any kind gets up to 10.
_CASES_TO_HARVEST = (5, 10)
_HOSTILE = Flag.hostile.value
_REFUSED = sum(BITS[signal] for signal in REFUSAL_SIGNALS)


def rare_cases(
    units: Units, ranked: Column, most: int, unused_fields: Collection[str], rare_below: float
) -> dict[int, str | None]:
    """Choose up to `most` rows of rare kinds. Map each to why it is extreme (None if it failed)."""
    traffic, site_of = units.traffic, units.traffic.site_of[ranked]
    found: list[tuple[int, list[int]]] = []
    for site in distinct(site_of):
        rows = ranked[site_of == site][:CALLS_TO_FIND_RARE_KINDS].tolist()
        found += enumerate(find_rare_kinds(units, rows, unused_fields, rare_below))
    # Every site's first kind comes before any site's second.
    kinds = [kind for _, kind in sorted(found, key=lambda each: each[0])]
    wanted = dict.fromkeys(row for n in _CASES_TO_HARVEST for kind in kinds for row in kind[:n])
    is_hostile = traffic.table.has(Flag.hostile)
    return {
        row: None if units.signals[row] else "hostile" if is_hostile[row] else "a rare kind"
        for row in list(wanted)[:most]
    }


def find_rare_kinds(
    units: Units, rows: Sequence[int], unused_fields: Collection[str], rare_below: float
) -> list[list[int]]:
    """List some of the kinds that make up less than the share `rare_below` of these rows.

    Each kind is given as the rows to test it on. They keep the order of `rows`, and each is from
    another conversation.
    """
    texts = _TextTraits(units.traffic, unused_fields)
    # Reading in time order unpacks each of the store's blocks only once.
    read = {row: list(_traits(units, row, texts)) for row in sorted(rows)}
    traits = {row: read[row] for row in rows}
    return _rare_kinds(units, traits, rare_below, FEWEST_LOSSES)[:_MOST_KINDS]


def find_rare_writes(
    units: Units,
    rows: Sequence[int],
    unused_fields: Collection[str],
    rare_below: float,
    tool_kinds: Mapping[str, ToolKind],
) -> list[list[int]]:
    """List the rare write tools and their rare argument values, each as the rows to test it on.

    Every rare tool is listed, even if it was called only once.
    """
    tools: dict[int, list[Trait]] = {}
    choices: dict[int, list[Trait]] = {}
    for row in rows:
        calling = (step for step in units.steps(row) if units.traffic.table["calls"][step])
        replies = filter(None, map(units.traffic.reply_at, calling))
        calls = (call for reply in replies for call in reply.tool_calls)
        writes = tuple(
            Call(call.name, parse_json(call.arguments))
            for call in calls
            if is_write(call.name, tool_kinds)
        )
        tools[row] = [(call.name, True) for call in writes]
        choices[row] = [
            (f"{part.tool}.{field_of(part)}", part.value)
            for part in parts_of(Answer(tool_calls=writes), unused_fields)
            if isinstance(part.value, str | bool) and is_label(str(part.value))
        ]
    rare_choices = _rare_kinds(units, choices, rare_below, FEWEST_LOSSES)[:_MOST_KINDS]
    return _rare_kinds(units, tools, rare_below, 1) + rare_choices


def _rare_kinds(
    units: Units, traits: Mapping[int, Sequence[Trait]], rare_below: float, fewest: int
) -> list[list[int]]:
    """Group the rows by their traits, and keep the rare groups of `fewest` conversations or more.

    The result has each field's commonest rare value first, then each field's second, and so on. So
    when callers truncate it, a field with many rare values does not crowd out the others.
    """
    conversations = units.traffic.links.conversations
    ranked = []
    for values in rows_by_kind(traits).values():
        rare = (kind for kind in values.values() if len(kind) < rare_below * len(traits))
        testable = (kind for kind in rare if len(set(conversations[kind].tolist())) >= fewest)
        ranked += list(enumerate(sorted(testable, key=len, reverse=True)))
    tested: dict[tuple[int, ...], None] = {}
    for _, kind in sorted(ranked, key=lambda each: (each[0], -len(each[1]))):
        kept = set({conversations[row]: row for row in reversed(kind)}.values())
        tested[tuple([row for row in kind if row in kept][:_MOST_CASES])] = None
    return [list(kind) for kind in tested]


class _TextTraits:
    """Finds the traits of answers' texts, and reads the store only where the index cannot tell."""

    def __init__(self, traffic: Traffic, unused_fields: Collection[str]) -> None:
        self._traffic = traffic
        self._unused_fields = unused_fields
        self._known: dict[tuple[int, bool], list[Trait]] = {}

    def at(self, row: int, gives_labels: bool) -> list[Trait]:
        answer = int(self._traffic.table["answer"][row])
        if not answer and not gives_labels:
            return []  # Free text has no trait but the label that it may end with.
        if (answer, gives_labels) in self._known:
            return self._known[answer, gives_labels]
        if (reply := self._traffic.reply_at(row)) is None:
            return []
        traits = list(traits_of_text(reply.text, self._unused_fields, gives_labels))
        if answer:
            self._known[answer, gives_labels] = traits
        return traits


def _traits(units: Units, row: int, texts: _TextTraits) -> Iterator[Trait]:
    """Yield what sets a recorded call or turn apart, as pairs of a field and its value.

    These are its category, whether the request was hostile or was refused, the tools that it
    calls, its label, and the values in its JSON.
    """
    traffic = units.traffic
    yield "category", int(traffic.table.categories[0][row])
    yield "is hostile", bool(int(traffic.table["flags"][row]) & _HOSTILE)
    yield "is refused", bool(int(units.signals[row]) & _REFUSED)
    gives_labels = bool(traffic.labels(traffic.sites[traffic.site_of[row]].id))
    for step in units.steps(row):
        yield from ((f"calls {tool.name}", True) for tool in traffic.tools_called_at(step))
        yield from texts.at(step, gives_labels)
