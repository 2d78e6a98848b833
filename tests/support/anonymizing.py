"""Anonymizers whose tagger is a regular expression, for testing what is done with its spans."""

import re

from relevo.anonymize import Anonymizer, Document, Span, Tagging
from relevo.privacy_settings import PrivacySettings

# It takes every capitalized word for a name and every number for an id.
EVERYTHING = {"person": r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)*", "order_id": r"\w*\d[\w.:/-]*\w"}


def tagging(**patterns):
    def tag_batch(passages):
        return [
            [
                Span(*match.span(), kind)
                for kind, pattern in patterns.items()
                for match in re.finditer(pattern, passage)
            ]
            for passage in passages
        ]

    return Tagging(tag_batch)


def anonymized(value, tags=None, key=b"key", **settings):
    anonymizer = Anonymizer(key, PrivacySettings(**settings), tags and tagging(**tags))
    (done,) = anonymizer.anonymize([Document(value)])
    assert not done.blocked
    return done.value
