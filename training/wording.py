"""Read the files in `templates/`, which say how each language words things.

A file has sections. In `[labels]`, a line gives a slot and the labels that a form may give it.
In the others, a line is a template: `<a|b>` picks one of its choices, `{slot}` is a made-up value,
`\\n` is a line break, and `‹` and `›` stand for angle brackets.
"""

import random
import re
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).with_name("templates")
_CHOICE = re.compile(r"<([^<>]*)>")


@dataclass(frozen=True)
class Templates:
    labels: dict[str, list[str]]
    sections: dict[str, list[str]]

    @classmethod
    def read(cls, name: str) -> "Templates":
        content = (_FOLDER / f"{name}.txt").read_text("utf-8")
        _, *pieces = re.split(r"^\[(\w+)\]\n", content, flags=re.MULTILINE)
        sections = dict(zip(pieces[::2], map(str.splitlines, pieces[1::2]), strict=True))
        lines = (line.split(": ", 1) for line in sections.pop("labels", []))
        return cls({slot: labels.split("|") for slot, labels in lines}, sections)

    def draw(self, section: str, rng: random.Random) -> str:
        """Pick a template and make its choices. Its slots are still to be filled."""
        template = rng.choice(self.sections[section])
        template = _CHOICE.sub(lambda choices: rng.choice(choices[1].split("|")), template)
        return template.replace("\\n", "\n").replace("‹", "<").replace("›", ">")
