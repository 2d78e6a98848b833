"""A text as the detectors see it, with the parts that are plainly not personal marked."""

import re
from functools import cached_property

import regex
from msgspec import Struct

from relevo.anonymize.dates import DATE
from relevo.anonymize.lexicon import Sort, sort_of
from relevo.anonymize.spans import Span, mask
from relevo.letters import any_of, fold

_WORD = regex.compile(r"(?i:[a-z]{1,6}n['’]t\b)|[\p{L}\p{M}]+(?:['’](?![sS]\b)\p{L}{3,})?")

_TITLED = regex.compile(r"\b\p{Lu}\p{Ll}")
_SPEAKER = re.compile(r"^\W{0,4}(?:\w{1,20}: )?")

_CURRENCIES = any_of("eur euros? usd dollars? dolares pesos mxn cop ars clp gbp pounds soles")
_UNITS = any_of("""
    k?g mg mcg ug ml dl l cc mm cm km mm3 mmhg ui iu lbs? oz ft mah kw kwh v hz [kmg]hz [kmgt]b
    bytes px dpi ms rpm cel celulas leucocitos plaquetas copias tokens words palabras characters
    caracteres units? unidades items? articulos pieces points puntos miles millas people personas
    seconds? segundos? min mins minutes? minutos? h hrs hours? horas? days? dias? weeks? semanas?
    w(?!\\.?~\\d{1,3}[snrt][tdh]\\b|\\.?~\\w{2,20}~(?:st|street|ave|avenue|rd|road|blvd|dr)\\b)
    months? mes meses years? yrs anos? times veces business bags rows filas users usuarios
""")
_NUMBER = r"\d[\d.,]{0,15}"
_QUANTITY = re.compile(
    rf"(?:[$€£¥]|\b{_CURRENCIES}) ?{_NUMBER}"
    rf"|(?<![\w.,-]){_NUMBER} ?(?:[€£]|%(?!\d)|\$(?! ?\d)|/ ?(?:mm|[mudc]?l\b)"
    rf"|(?:{_CURRENCIES}|{_UNITS})\b(?![:@]))"
    r"|(?<![\w:])\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?![\d:])"
    r"|(?<=\dt)\d\d:\d\d[\d:.+z-]{0,20}"
)
_THINGS = any_of("""
    items? products? productos? articulos? skus? models? modelos? parts? variants? isbn ean upc
    asin flights? vuelos? trains? tren errors? status version v build release port puerto coupon
    cupon promo promocional descuento discount iso cve pages? paginas? commit
    price precio total amount importe cost costs cuesta balance saldo population seed
""")
_CODE = r"(?=[\w.-]{0,20}\d)[a-z0-9][\w.-]{0,30}"
_LIKELY_PUBLIC = re.compile(
    rf"\b{_THINGS}(?:[ _]?(?:ids?|numbers?|no|num|numero|codes?|ref|is|es|de|of|with)\b){{0,3}}"
    rf"[ :#*\"'=(\[.]{{1,6}}{_CODE}(?:(?:, | and | y | or | o |, and ){_CODE}){{0,10}}"
    r"|\b(?:lines?|lineas?) \d{1,5}\b(?![ .-]\d)"
    rf"|\b(?:sku|isbn|cve|iso)-{_CODE}"
    r"|(?<![\w.,])(?<!\w-)(?:\d{1,3}(?:[.,]\d{3}){1,4}(?:[.,]\d\d?)?|\d{1,9}[.,]\d{1,20})(?![\w-]|[.,]\d)"
    r"|(?<![\w-])(?:1[89]|20)\d\d ?[-/] ?(?:1[89]|20)\d\d(?![\w-])"
    r"|#[0-9a-f]{6}(?=;)"
)
_DETERMINER = re.compile(
    r"\b(?:the|an|my|your|ur|our|that|el|la|las|los|un|una|mi|tu|su|del|al|est[ea]) $"
)
_REST_OF_A_TAG = re.compile(r"/?>| [\w:-]{1,40}=")
_FENCE = re.compile(r"```[a-z+#]{1,12}\n")
_DATA_FENCES = ("json", "yaml", "text", "txt", "csv", "xml", "markdown", "md", "log")


class Word(Struct, frozen=True):
    start: int
    end: int
    folded: str
    sort: Sort
    capital: bool
    upper: bool

    @property
    def titled(self) -> bool:
        return self.capital and not self.upper


class Text:
    def __init__(self, raw: str) -> None:
        self.raw = raw
        self.folded = fold(raw)

    @cached_property
    def is_shouted(self) -> bool:
        return self.raw.isupper()

    @cached_property
    def words(self) -> list[Word]:
        words = []
        for match in _WORD.finditer(self.raw):
            word = match[0]
            start, end = match.span()
            folded = self.folded[start:end]
            upper = len(word) > 1 and word.isupper()
            words.append(Word(start, end, folded, sort_of(folded), word[0].isupper(), upper))
        return words

    def between(self, first: Word, second: Word) -> str:
        return self.raw[first.end : second.start]

    def is_careless(self, at: int) -> bool:
        """Whether the line was typed without capitals, so that their absence says nothing."""
        return bool(self._careless[at])

    def is_quantity(self, start: int, end: int) -> bool:
        """Inside a price, measure, date or time: no cue word makes it an id."""
        return self._quantities.find(0, start, end) < 0

    def is_public(self, start: int, end: int) -> bool:
        """A quantity, or what reads as a product code, a decimal or a number in source code."""
        return self.is_quantity(start, end) or self._public.find(0, start, end) < 0

    def is_code(self, at: int) -> bool:
        return bool(self._code[at])

    def is_glued(self, start: int, end: int) -> bool:
        """Part of a longer identifier, path or address, and not a word of its own."""
        before, after = self.raw[max(start - 2, 0) : start], self.raw[end : end + 2]
        return bool(
            re.search(r"(?:[\w@\\]|[a-z0-9][./])\Z", before)
            or re.match(r"[\w@]|=\S|\.[a-z0-9]|\([\w)\"']", after)
            or (before.endswith(("<", "</")) and _REST_OF_A_TAG.match(self.raw, end))
        )

    def follows_determiner(self, at: int) -> bool:
        """ "my bill" and "la rosa" are things."""
        return bool(_DETERMINER.search(self.folded, max(at - 8, 0), at))

    def opens_sentence(self, at: int) -> bool:
        before = self.raw[max(at - 8, 0) : at].rstrip(" *\"'“(¿¡_#>-")
        if re.search(r"\b[A-Z]\.$", before):
            return False
        return not before or before[-1] in ".!?\n:|"

    @cached_property
    def _careless(self) -> bytearray:
        lines = []
        for line in re.finditer(r"[^\n]+", self.raw):
            said = _SPEAKER.sub("", line[0])
            capitals = len(_TITLED.findall(said))
            unpunctuated = (
                capitals == 1 and said[:1].isupper() and len(said) < 160 and said[-1] not in ".:"
            )
            careful = said.startswith(("I ", "I'", "I’")) and said.rstrip().endswith(
                (".", "?", "!")
            )
            if (not capitals and not careful) or said[:1].islower() or unpunctuated:
                lines.append(Span(*line.span(), ""))
        return mask(len(self.raw), lines)

    @cached_property
    def _quantities(self) -> bytearray:
        return self._marked(_QUANTITY, DATE)

    @cached_property
    def _public(self) -> bytearray:
        marked = self._marked(_LIKELY_PUBLIC)
        return bytearray(map(max, marked, self._code)) if "```" in self.raw else marked

    @cached_property
    def _code(self) -> bytearray:
        blocks, end = [], 0
        while fence := _FENCE.search(self.folded, end):
            end = self.folded.find("```", fence.end()) + 1 or len(self.raw)
            if fence[0].strip("`\n") not in _DATA_FENCES:
                blocks.append(Span(fence.end(), end, ""))
        return mask(len(self.raw), blocks)

    def _marked(self, *patterns: re.Pattern[str]) -> bytearray:
        found = (match for pattern in patterns for match in pattern.finditer(self.folded))
        return mask(len(self.raw), (Span(*match.span(), "") for match in found))
