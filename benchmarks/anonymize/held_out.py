"""Real, labelled texts from sources that played no part in training or tuning the tagger.

Several of their licences forbid training or redistribution. They are only read, from git clones.
"""

import io
import json
import re
import zipfile
from dataclasses import dataclass

from training.development import sample
from training.examples import Example, Kind, Span
from training.formats import mark_handles, read_brat, read_conll, split_lines
from training.repositories import Repositories


@dataclass(frozen=True)
class Source:
    name: str
    language: str
    examples: list[Example]

    @property
    def title(self) -> str:
        return f"{self.name} ({self.language})"


def read_sources(data: Repositories, characters: int) -> list[Source]:
    """Draw about as much text from each source."""

    def wikipedia(language: str) -> list[Example]:
        path = f"data/wikineural/{language}/val.conllu"
        return read_conll(data.read("Babelscape/wikineural", path), word=1)

    spanish_news = data.read("Babelscape/wikineural", "data/conll/es/val.conllu")
    english_news = data.read("Babelscape/wikineural", "data/conll/en/val.conllu")
    chinese_news = data.read("OYE93/Chinese-NLP-Corpus", "NER/People's Daily/example.dev")
    sources = [
        ("Restaurants-8k, booking chat", "en", _restaurant_chat(data)),
        ("CoNLL-2003, news", "en", read_conll(english_news, word=1)),
        ("CoNLL-2002, news", "es", read_conll(spanish_news, word=1)),
        ("MobIE, tweets and traffic news", "de", _mobility_reports(data)),
        ("NEREL, news", "ru", _russian_news(data)),
        ("People's Daily, news", "zh", read_conll(chinese_news, space="")),
        *(
            ("WikiNEuRal, Wikipedia", language, wikipedia(language))
            for language in ("en", "es", "pt", "fr", "de", "ru")
        ),
    ]
    return [Source(name, language, sample(texts, characters)) for name, language, texts in sources]


def _restaurant_chat(data: Repositories) -> list[Example]:
    path = "span_extraction/restaurant8k/train_0.json"
    examples = []
    for turn in json.loads(data.read("PolyAI-LDN/task-specific-datasets", path)):
        spans = [
            Span(
                label["valueSpan"].get("startIndex", 0),
                label["valueSpan"]["endIndex"],
                Kind.NAME if label["slot"].endswith("_name") else Kind.OTHER,
            )
            for label in turn.get("labels", [])
        ]
        examples.append(Example.from_spans(turn["userInput"].get("text", ""), spans))
    return examples


def _mobility_reports(data: Repositories) -> list[Example]:
    archive = data.read_bytes("DFKI-NLP/MobIE", "v1_20210811/ner_conll03_formatted.zip")
    content = zipfile.ZipFile(io.BytesIO(archive)).read("train.conll2003").decode()
    return [mark_handles(report) for report in read_conll(content)]


def _russian_news(data: Repositories) -> list[Example]:
    examples = []
    for path in data.paths("nerel-ds/NEREL", "NEREL-v1.0/dev/", ".txt"):
        annotations = data.read("nerel-ds/NEREL", re.sub(r"txt$", "ann", path))
        article = read_brat(data.read("nerel-ds/NEREL", path), annotations, {"PERSON": Kind.NAME})
        examples += split_lines(article, 1)
    return examples
