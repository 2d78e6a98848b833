"""The one way from what a log says about a call to a request and a reply that can be stored.

logged.py      a call as a log tells it, and the reasons for leaving one out
rebuilding.py  the steps, and the tests of whether a call is whole
native.py      recognizes a provider's own request or response
messages.py    reads frameworks' messages into the neutral form
parameters.py  reads their tools, schemas and other parameters
answers.py     reads their outputs
usage.py       reads their token counts
replies.py     writes a neutral reply in a dialect, as the store holds it
"""

from relevo.importers.calls.logged import (
    UNKNOWN_MODEL,
    BadField,
    HttpCall,
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    any_spelling,
    embedded,
    first,
    timestamp,
)
from relevo.importers.calls.messages import is_block
from relevo.importers.calls.rebuilding import rebuild

__all__ = [
    "UNKNOWN_MODEL",
    "BadField",
    "HttpCall",
    "Json",
    "LeftOut",
    "LoggedCall",
    "Origin",
    "Reason",
    "any_spelling",
    "embedded",
    "first",
    "is_block",
    "rebuild",
    "timestamp",
]
