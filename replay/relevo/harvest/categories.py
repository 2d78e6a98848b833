"""Gives each draft a category: the app's, its conversation's, its topic or its site's name."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count

from msgspec.structs import replace

from relevo.cases.model import Case
from relevo.harvest.drafts import Draft
from relevo_proxy.dialects import DecodeError, decode_request
from relevo_proxy.dialects.neutral import Request

FindTopics = Callable[[list[str], Mapping[str, list[str]], str], Sequence[str | None]]
"""Names the topic of each text, given examples of the known topics and the site's name."""

_OTHER = "other"
_LONGEST_GREETING = 25


def with_categories(
    drafts: Sequence[Draft], cases: Collection[Case], find_topics: FindTopics | None
) -> list[Draft]:
    """Give a category to each draft that has none. `cases` are those already in the suite."""
    names = {(c.site, c.conversation): c.category for c in cases if c.site and c.category}
    unnamed: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for draft in drafts:
        site, conversation = draft.pick.site, draft.pick.conversation
        if not draft.category and (site, conversation) not in names:
            text = topic_text(draft.request, draft.surrogates) if find_topics else ""
            unnamed[site][conversation] = text
    for site, texts in unnamed.items():
        known = _examples(case for case in cases if case.site == site)
        stem = site_name(site)
        # Find the category that is named after this site. It ends in a number if another site had
        # taken the plain name.
        own = next((name for name in known if re.fullmatch(rf"{stem}(-\d+)?", name)), None)
        topics = {name: group for name, group in known.items() if name not in (own, _OTHER)}
        found = (
            find_topics(list(texts.values()), topics, stem) if find_topics else [None] * len(texts)
        )
        is_split = find_topics and (topics or any(found))
        rest = own or (_OTHER if is_split else _unused(stem, set(names.values())))
        names |= {(site, each): topic or rest for each, topic in zip(texts, found, strict=True)}
    return [
        replace(draft, category=draft.category or names[draft.pick.site, draft.pick.conversation])
        for draft in drafts
    ]


def topic_text(request: Request, surrogates: Mapping[str, Sequence[str]]) -> str:
    """Return the user's opening messages, which show the topic better than the last message does.

    Surrogates are removed, because made-up names would group texts by language, not by topic.
    """
    text = ""
    for message in request.messages:
        if message.role == "user" and len(text) < _LONGEST_GREETING:
            text = f"{text} {message.text}".strip()
    for value in sorted(chain(*surrogates.values()), key=len, reverse=True):
        if value in text:
            text = re.sub(rf" ?(?<!\w){re.escape(value)}(?!\w)", "", text)
    return text


def site_name(site: str) -> str:
    """Remove the hash from a site's id."""
    return re.sub(r"-[0-9a-f]{4}$", "", site)


def _examples(cases: Iterable[Case]) -> dict[str, list[str]]:
    """List the opening of each conversation, by category."""
    examples = defaultdict(list)
    for case in {case.conversation: case for case in cases}.values():
        with suppress(DecodeError):
            if case.category:
                text = topic_text(decode_request(case.request), case.surrogates)
                examples[case.category].append(text)
    return examples


def _unused(stem: str, used: Collection[str]) -> str:
    return next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in used)
