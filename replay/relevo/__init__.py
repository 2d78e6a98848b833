"""Is model B better on my work, and what will it cost?

import relevo

report = relevo.replay(against="openai:gpt-6-luna")
assert report.candidates[0].verdict == "safe"
"""

# Every command imports this package, so its names are loaded on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from relevo.api import assert_safe, dry_run, recommend, recommend_async, replay, replay_async
    from relevo.compare.model import Report
    from relevo.compare.recommendation import Recommendation
    from relevo.errors import Incomplete, NothingToCompare
    from relevo_proxy.errors import UserError
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'relevo' has no attribute {name!r}")
        from relevo import api

        return getattr(api, name)


__all__ = [
    "Incomplete",
    "NothingToCompare",
    "Recommendation",
    "Report",
    "UserError",
    "assert_safe",
    "dry_run",
    "recommend",
    "recommend_async",
    "replay",
    "replay_async",
]
