"""The labelled texts, and how a detector's spans are scored against them."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

CHAT = Path(__file__).parents[2] / "fixtures" / "pii"
_LABEL = re.compile(r"<(\w+)\|([^>]+)>")


def read_jsonl(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(row: dict) -> bool:
    """A third of the texts, chosen before any tuning. Score them, and never read their errors."""
    return int.from_bytes(hashlib.sha256(str(row["id"]).encode()).digest()[:8]) % 3 == 0


def read_chat(name: str) -> list[dict]:
    rows = []
    for line in (CHAT / name).read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        lang, marked = line.replace("\\n", "\n").split(" ", 1)
        parts = _LABEL.split(marked)
        text, spans = parts[0], []
        for kind, value, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            spans.append({"start": len(text), "end": len(text) + len(value), "kind": kind})
            text += value + after
        rows.append({"lang": lang, "source": "chat", "text": text, "spans": spans})
    return rows


@dataclass
class Score:
    """A value leaks if any of its letters or digits is left. Labels of kind `other` are neutral."""

    values: Counter = field(default_factory=Counter)
    leaked: Counter = field(default_factory=Counter)
    replaced: int = 0
    outside: int = 0

    @classmethod
    def of(cls, rows: list[dict], found: list[list[tuple[int, int]]]) -> "Score":
        score = cls()
        for row, spans in zip(rows, found, strict=True):
            text = row["text"]
            replaced = {at for start, end in spans for at in range(start, end)}
            labelled = set()
            for label in row["spans"]:
                places = range(label["start"], label["end"])
                labelled.update(places)
                if label["kind"] != "other":
                    left = any(text[at].isalnum() and at not in replaced for at in places)
                    for group in ("all", label["kind"], row["lang"]):
                        score.values[group] += 1
                        score.leaked[group] += left
            visible = {at for at in replaced if not text[at].isspace()}
            score.replaced += len(visible)
            score.outside += len(visible - labelled)
        return score

    def leak(self, group: str = "all") -> float:
        return self.leaked[group] / self.values[group]

    @property
    def over(self) -> float:
        """The share of replaced characters that lie outside every label."""
        return self.outside / max(self.replaced, 1)
