"""Recognizes a call site that classifies: it answers with one of a few labels."""

from collections import Counter
from collections.abc import Iterable, Sequence

from relevo.traffic.prompts import system_text
from relevo_graders import closing_label, is_label
from relevo_proxy.dialects.neutral import Reply, Request

_LEAST_BARE_SHARE = 0.95
# Lower, because an answer that reasons first can run out of tokens before it reaches its label.
_LEAST_REASONED_SHARE = 0.8
_CALLS_PER_LABEL = 4


def labels_of_site(calls: Iterable[tuple[Request, Reply]], most: int) -> tuple[str, ...]:
    """Return the labels that a site answers with, or () if it does not classify.

    There are at most `most` calls. Reading them stops once too many have had no label.
    """
    read = []
    bare: Counter[str] = Counter()
    reasoned: Counter[str] = Counter()
    for request, reply in calls:
        read.append((request, reply))
        if (answer := reply.text.strip().rstrip(".")) and is_label(answer):
            bare[answer] += 1
        # A label that ends a longer answer counts only if the request mentions it.
        label = closing_label(reply.text)
        if label and any(label in message.text.casefold() for message in request.messages):
            reasoned[label] += 1
        without_a_label = len(read) - max(bare.total(), reasoned.total())
        if most - without_a_label < _LEAST_REASONED_SHARE * most:
            return ()
    for labels, least_share in ((bare, _LEAST_BARE_SHARE), (reasoned, _LEAST_REASONED_SHARE)):
        if labels.total() >= least_share * len(read) and _is_fixed_set(labels, read):
            return tuple(sorted(labels))
    return ()


def _is_fixed_set(labels: Counter[str], calls: Sequence[tuple[Request, Reply]]) -> bool:
    """Return whether the labels recur, are option letters, or are listed in the system prompt."""
    # One label alone must be in the prompt. The others may be too rare to be among these calls.
    if len(labels) > 1 and len(calls) >= _CALLS_PER_LABEL * len(labels):
        return True
    prompt = next(filter(None, (system_text(request) for request, _ in calls)), "").casefold()
    are_letters = len(labels) > 1 and all(len(label) == 1 and label.isalpha() for label in labels)
    return are_letters or all(label.casefold() in prompt for label in labels)
