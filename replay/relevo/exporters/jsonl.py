"""A line a case, with everything in it."""

from collections.abc import Sequence

from relevo.exporters.chat import Export, Exported, lines, settings


def write(cases: Sequence[Exported]) -> Export:
    return Export(
        lines(
            {
                "id": each.case.id,
                **each.body,
                "expect": [settings(check) for check in each.case.checks],
                "recorded": each.case.recorded,
                "signals": each.case.signals,
                "case": each.metadata,
            }
            for each in cases
        )
    )
