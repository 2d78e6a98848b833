"""Categories for cases that came with none: their call site's topics, found by embeddings.

Only anonymized text is embedded. A topic is named by words that several conversations use.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Prefix

from relevo_proxy.dialects.neutral import Request

Vectors = NDArray[np.float32]

_FEWEST_TO_SPLIT = 12
_SMALLEST_TOPIC = 3
_MOST_TOPICS = 8
_MOST_FITTED = 1500
_EXAMPLES_A_CATEGORY = 15
# Unrelated sentences split at a silhouette of about 0.05.
_LEAST_SILHOUETTE = 0.1
_LEAST_COSINE = 0.5
_CHARACTERS = 400
_GREETING = 25
_STEM = 5
_NEARLY = 0.9
# A word that only one conversation uses could be personal.
_LEAST_USES = 2
_ID = re.compile(r" ?(?<![\w@.-])(?=[\w.-]*[\d@])[\w@.-]*\w")
_WORD = re.compile(r"(?<![\w@.-])[^\W\d_]{4,20}(?![\w@])")
_NO_TOPIC = """
about after again also been before being cannot could does doing done dont from going good have
having hello help here into just know like long looking make many more much need only other please
really right should some still sure tell than thank thanks that their them then there these they
think this today used very want wanted were what when where which will with would your yours
afternoon morning name possible assist assistance ahora algo antes aqui aquí ayuda ayudar bien
buenas buenos como cómo cual cuál cuando cuándo cuanto cuánto desde días donde dónde esta está
estaba estas este esto estoy favor gracias gustaría hace hacer hasta hola llamo mucho nada necesito
nombre otra otro para pero podría porque puede pueden puedes puedo quería quiero quisiera saber
sido sigue sobre solo tardes tengo tiene tienen todavía todo usted
"""


class Talk(NamedTuple):
    """One conversation at one site."""

    site: str
    text: str
    category: str | None = None


def topic_text(request: Request) -> str:
    """What a conversation is about, which its opening tells better than a late "yes"."""
    text = ""
    for message in request.messages:
        if message.role == "user" and len(text) < _GREETING:
            text = f"{text} {message.text}".strip()
    return text


def categorize(
    new: Sequence[Talk],
    existing: Sequence[Talk],
    embed: Callable[[Sequence[str]], Vectors],
    avoid: Collection[str],
) -> list[str]:
    """A category for each new talk. `avoid` holds the made-up values, which name nothing."""
    names = [talk.site for talk in new]
    unusable = {*_NO_TOPIC.split(), *_WORD.findall(" ".join(avoid).lower())}
    for site in dict.fromkeys(talk.site for talk in new):
        places = [at for at, talk in enumerate(new) if talk.site == site]
        examples = defaultdict(list)
        for talk in existing:
            if talk.site == site and talk.category and talk.category != site:
                examples[talk.category].append(talk.text)
        if not examples and len(places) < _FEWEST_TO_SPLIT:
            continue
        known = {name: texts[:_EXAMPLES_A_CATEGORY] for name, texts in examples.items()}
        texts = [new[at].text for at in places]
        for at, name in zip(places, _topics(texts, known, embed, unusable), strict=True):
            names[at] = name or site
    return names


def _topics(
    texts: list[str],
    known: dict[str, list[str]],
    embed: Callable[[Sequence[str]], Vectors],
    unusable: Collection[str],
) -> list[str | None]:
    texts, *examples = _gists([texts, *known.values()])
    vectors = embed(texts)
    names: list[str | None] = [None] * len(texts)
    if known:
        # The suite's categories, perhaps renamed by a person, take what is near them.
        nearness = vectors @ np.array([_centre(embed(group)) for group in examples]).T
        labels = list(known)
        names = [labels[row.argmax()] if row.max() >= _LEAST_COSINE else None for row in nearness]
    rest = [at for at, name in enumerate(names) if name is None]
    if len(rest) >= _FEWEST_TO_SPLIT and (groups := _clusters(vectors[rest])) is not None:
        words = [_words(texts[at], unusable) for at in rest]
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            name = _name([words[member] for member in members], words)
            for member in members if len(members) >= _SMALLEST_TOPIC else ():
                names[rest[member]] = name
    return names


def _gists(groups: list[list[str]]) -> list[list[str]]:
    """Without ids, or an app's instructions before the user's words: both drown the topic."""
    texts = [text for group in groups for text in group]
    skip = texts[0].rfind(" ", 0, Prefix.similarity(min(texts), max(texts))) + 1
    return [[_ID.sub("", text[skip : skip + _CHARACTERS]) for text in group] for group in groups]


def _centre(vectors: Vectors) -> Vectors:
    total: Vectors = vectors.sum(axis=0)
    return total / max(float(np.linalg.norm(total)), 1e-9)


def _clusters(vectors: Vectors) -> NDArray[np.intp] | None:
    """Ward's clusters, as many as keep a good silhouette (Rousseeuw, 1987). None if no split."""
    from scipy.cluster.hierarchy import fcluster, ward
    from sklearn.metrics import silhouette_samples

    fitted = vectors[:: -(-len(vectors) // _MOST_FITTED)]
    most = min(_MOST_TOPICS, len(fitted) // _SMALLEST_TOPIC, len(np.unique(fitted, axis=0)))
    tree = ward(fitted)
    splits = [fcluster(tree, k, "maxclust") for k in range(2, most + 1)]
    # A cluster too small to name helps nobody, so its members score nothing.
    named = [np.bincount(split)[split] >= _SMALLEST_TOPIC for split in splits]
    scores = [
        np.mean(silhouette_samples(fitted, split, metric="cosine") * counts)
        for split, counts in zip(splits, named, strict=True)
    ]
    if max(scores, default=0) < _LEAST_SILHOUETTE:
        return None
    # A few broad groups nearly always score a little better, and tell less.
    best = splits[np.flatnonzero(np.array(scores) >= _NEARLY * max(scores))[-1]]
    centres = np.array([_centre(fitted[best == group]) for group in np.unique(best)])
    nearest: NDArray[np.intp] = (vectors @ centres.T).argmax(axis=1)
    return nearest


def _words(text: str, unusable: Collection[str]) -> list[str]:
    """Capitals inside a sentence mark names, which a detector may have missed."""
    found = (
        match[0].lower()
        for match in _WORD.finditer(text)
        if match[0].islower() or text[: match.start()].rstrip(" ")[-1:] in ".?!¿¡\n"
    )
    return [word for word in dict.fromkeys(found) if word not in unusable]


def _name(members: list[list[str]], everyone: list[list[str]]) -> str | None:
    """The one or two words whose share here most exceeds their share elsewhere."""
    here, overall = (
        Counter(stem for words in texts for stem in dict.fromkeys(word[:_STEM] for word in words))
        for texts in (members, everyone)
    )
    others = max(len(everyone) - len(members), 1)
    lead = {
        stem: count / len(members) - (overall[stem] - count) / others
        for stem, count in here.items()
        if count >= _LEAST_USES
    }
    best = sorted(lead, key=lambda stem: -lead[stem])[:2]
    spellings = Counter(word for words in members for word in words).most_common()
    return (
        "-".join(
            next(word for word, _ in spellings if word[:_STEM] == stem)
            for stem in best
            if lead[stem] >= max(0.1, lead[best[0]] / 2)
        )
        or None
    )
