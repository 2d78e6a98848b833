"""Makes the surrogates of one conversation.

A value is replaced part by part, and each name and number has one surrogate wherever it occurs. So
"Ana Ruiz", `ana.ruiz92@…` and `ruiz_92` still belong together, as do a card and its last four
digits. Separators stay where they were. A surrogate depends only on the key and the value. If it
would equal a real value or another surrogate of the conversation, the value's next candidate is
taken.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count, repeat

from relevo.anonymize import phones, russian
from relevo.anonymize.dates import ordinal_suffix
from relevo.anonymize.known import Known, without_umlauts
from relevo.anonymize.lexicon import (
    FUNCTION_WORDS,
    PARTICLES,
    STREET_WORDS,
    TITLES,
    WordClass,
    classify_word,
    is_ordinary,
    is_place,
    is_us_state,
)
from relevo.anonymize.surrogates import checksums
from relevo.anonymize.surrogates.birthdays import birthday
from relevo.anonymize.surrogates.keyed_random import KeyedRandom
from relevo.anonymize.surrogates.people import People
from relevo.anonymize.text import Text
from relevo.anonymize.words import listed, word_set
from relevo.letters import ATOM, RUN, digits_of, fold, is_chinese, match_case, squeeze

# RFC 2606 and RFC 5737 reserve these for examples, so they belong to nobody.
RESERVED_DOMAINS = ("example.com", "example.org", "example.net")
RESERVED_NETWORKS = ("192.0.2.", "198.51.100.", "203.0.113.")

_AT = re.compile(r"@|[(\[](?:at|arroba)[)\]]| (?:at|arroba) ")
_KEY_PREFIX = re.compile(r"(?:[a-z]{2,6}[-_]){1,2}(?=.{12})|AKIA|AIza|eyJ")
_MAILBOX_WORDS = word_set("lexicon.mailboxes")
_STATE = re.compile(r"(?<![^ ])[a-z]{2}(?= \d{5}(?:-\d{4})?$)")
_ORDINAL = re.compile(r"\b(\d{1,4})(st|nd|rd|th)\b", re.IGNORECASE)
_CHINESE_PLACE = re.compile(f"(.*?)({'|'.join(listed('lexicon.street_words', 'zh'))}|$)")
_MOST_TRIES = 60


class Surrogates:
    def __init__(
        self,
        random: KeyedRandom,
        people: People,
        known: Known,
        *,
        values: Iterable[str] = (),
        birthdays_in_parts: Iterable[Sequence[str]] = (),
        places: Collection[str] = (),
        taken: Iterable[str] = (),
    ) -> None:
        """Prepare to replace the real `values` of one conversation.

        `places` are the words of city and region names, without case or accents, which are not
        replaced in an address. `taken` are surrogates already in the conversation, which no new
        value may get.
        """
        self._random, self._people, self._known, self._places = random, people, known, places
        self._parts: dict[tuple[str, str], str] = {}
        self._values: dict[tuple[str, str], str] = {}
        self._owners = {
            squeeze(part): "" for value in taken for part in (value, *RUN.findall(value))
        }
        # Mueller gets Müller's surrogate only if the conversation also holds Müller.
        accented = (word for value in values if not value.isascii() for word in RUN.findall(value))
        self._usual_spellings = {without_umlauts(word): fold(word) for word in accented}
        for parts in birthdays_in_parts:
            moved = birthday(random, "-".join(parts), 0).split("-")
            for old, new in zip(parts, moved, strict=True):
                self._values.setdefault((old, "birth_date"), _padded_like(new, old))

    def of(self, value: str, kind: str) -> str:
        """Return the surrogate of one spelling of a value."""
        if kind == "birth_date" and value.isdecimal() and len(value) < 3:
            alone = _padded_like(birthday(self._random, value, 0), value)
            return self._values.setdefault((value, kind), alone)
        kind = self._known.kinds.get(squeeze(value), kind) if "@" not in value[1:] else kind
        if (value, kind) not in self._values:
            self._values[value, kind] = self._make(value, kind)
        return self._values[value, kind]

    def _make(self, value: str, kind: str) -> str:
        if kind == "address":
            lines = re.split(r"([,\n])", value)
            return "".join(self._line(line, first=not at) for at, line in enumerate(lines))
        if kind == "birth_date" and not re.fullmatch(r"\d{1,3}|\d+\.\d+", value):
            return self._whole(value, lambda attempt: birthday(self._random, value, attempt))
        if kind == "ip" and re.fullmatch(r"(?:\d+\.){3}\d+|[\da-fA-F:]+:\w+", value):
            return self._whole(value, lambda attempt: self._ip(value, attempt))
        if kind == "email" and (at := _AT.search(fold(value))):
            return self._whole(value, lambda attempt: self._email(value, *at.span(), attempt))
        if kind == "phone" and len(phones.national_number(value)) > 5:
            return self._phone(value)
        if kind == "person":
            # Titles and particles stay, unless they are the whole name, as in Van Le.
            small_words = PARTICLES | TITLES
            has_more = " " in value and not small_words.issuperset(RUN.findall(fold(value)))
            return self._words(value, small_words if has_more else ())
        if kind == "username" and not re.search(r"\d[a-zA-Z]+\d", value):
            new = self._words(value, ("user", "usr", "id", "customer") if digits_of(value) else ())
            if not self._holds_a_real_value(new):
                return new
        return self._code(value, kind)

    def _claim(self, real: str, new: str) -> bool:
        """Reserve the surrogate `new` for `real`.

        Return False if `new` is a real value, or is already the surrogate of another one.
        """
        if new == real or new in self._known.kinds:
            return False
        return self._owners.setdefault(new, real) == real

    def _whole(self, value: str, make: Callable[[int], str]) -> str:
        """Return the first result of `make(attempt)` that is free and holds no real value.

        If every attempt fails, return random characters of the same shape.
        """
        real = squeeze(value)
        for attempt in range(_MOST_TRIES):
            new = make(attempt)
            if not self._holds_a_real_value(new) and self._claim(real, squeeze(new)):
                return new
        return self._code(value, "secret")

    def _holds_a_real_value(self, new: str) -> bool:
        return any(self._known.find(Text(new)))

    def _name(self, word: str) -> str:
        word = self._usual_spellings.get(word, word)
        if is_chinese(word) and (len(word) == 1 or word in self._known.names):
            return self._chinese_name(word)
        if russian.is_cyrillic(word) and 2 < len(word) <= 30:
            name = russian.parse_name(word)
            stems = self._people.russian_stems(name)
            unused = (stem for stem in stems if fold(stem + name.ending) not in self._known.kinds)
            return self._first_free(name.stem, unused) + name.ending
        if ("name", word) not in self._parts:
            if len(word) == 1 or not re.search("[a-z]", word) or len(word) > 30:
                tries = (self._random.characters(word + "x" * (n // 200), n) for n in count())
                new = next(n for n in tries if n != word and (len(n) == 1 or self._claim(word, n)))
            else:
                new = next(n for n in self._people.candidates(word) if self._claim(word, n))
            self._parts["name", word] = new
        return self._parts["name", word]

    def _chinese_name(self, name: str) -> str:
        """Replace the surname and the given name apart, since each is also used alone."""
        if len(name) > 3:
            return self._chinese_name(name[:-2]) + self._chinese_name(name[-2:])
        if len(name) == 1:
            return self._first_free(name, self._people.chinese_surnames(name))
        if len(name) == 2:
            return self._first_free(name, self._people.chinese_given_names(name))
        given = self._first_free(name[1:], self._people.chinese_given_names(name[1:]))
        return self._chinese_name(name[0]) + given

    def _first_free(self, real: str, candidates: Iterable[str]) -> str:
        if ("stem", real) not in self._parts:
            self._parts["stem", real] = next(n for n in candidates if self._claim(real, fold(n)))
        return self._parts["stem", real]

    def _number(self, digits: str) -> str:
        if ("number", digits) not in self._parts:
            # If every number of this length is taken, later attempts draw a longer one.
            tries = (self._digits(digits + "0" * (n // _MOST_TRIES), n) for n in count())
            small = len(digits) < 3 and digits not in self._known.kinds
            new = next(n for n in tries if (n != digits if small else self._claim(digits, n)))
            self._parts["number", digits] = new
        return self._parts["number", digits]

    def _digits(self, digits: str, attempt: int) -> str:
        """Draw a number's digits. The last four are the surrogate of the real last four.

        So a card number still agrees with "ending in 1234" after both are replaced.
        """
        new = self._random.digits(digits, attempt)
        if len(digits) <= 4 or (len(digits) < 8 and attempt > 8):
            return new
        tail = digits[-4:]
        known = tail in self._known.kinds
        return new[:-4] + (self._number(tail) if known else self._random.digits(tail, 0))

    def _words(self, value: str, keep: Collection[str]) -> str:
        """Replace each word with a name and each number with a number. The words in `keep` stay."""

        def replace(run: str) -> str:
            word = fold(run)
            if word.isdecimal():
                return self._number(digits_of(word))
            if word in keep and word not in self._known.names:
                return run
            if word not in self._known.names and not russian.is_cyrillic(word):
                if len(atoms := ATOM.findall(run)) > 1 and "".join(atoms) == run:
                    return "".join(map(replace, atoms))
                if classify_word(word) is WordClass.UNKNOWN and (
                    within := self._known.name_within(word)
                ):
                    cut = within[0] or within[1]
                    return replace(run[:cut]) + replace(run[cut:])
            return match_case(self._name(word), run)

        return RUN.sub(lambda match: replace(match[0]), value)

    def _line(self, line: str, first: bool) -> str:
        """Replace one line of an address, which may also be a field of its own."""
        make = partial(self._address, line, first)
        new = make(0)
        tracked = squeeze(line) in self._known.kinds or self._holds_a_real_value(new)
        return self._whole(line, make) if tracked else new

    def _address(self, value: str, first: bool, attempt: int) -> str:
        if not first and is_place(fold(value).strip()) and squeeze(value) not in self._known.kinds:
            return value
        is_postcode = re.fullmatch(r" ?[a-z]{1,2}\d[a-z\d]? ?\d[a-z][a-z\d]", fold(value))

        def replace(run: str) -> str:
            word = fold(run)
            if word.isdecimal():
                if attempt and word not in self._known.kinds:
                    # The line clashed with another, so its house number is drawn anew.
                    return self._random.digits(digits_of(word), squeeze(value), attempt)
                return self._number(digits_of(word))
            stays = word in STREET_WORDS or word in FUNCTION_WORDS or word in self._places
            stays = (stays or (is_place(word) and not first)) and not is_postcode
            if (stays and word not in self._known.names) or (run[0] in "ºª" and len(run) < 3):
                return run
            if is_chinese(word) and word not in self._known.names:
                return self._chinese_address(word)
            if len(word) < 3 and word not in self._known.names:
                return match_case(self._random.characters(word, attempt), run)
            return match_case(self._name(word), run)

        state = _STATE.search(fold(value))
        kept = state.start() if state and is_us_state(state[0]) and not is_postcode else -1
        new = RUN.sub(lambda m: m[0] if m.start() == kept else replace(m[0]), value)
        return _ORDINAL.sub(lambda m: m[1] + match_case(ordinal_suffix(int(m[1])), m[2]), new)

    def _chinese_address(self, run: str) -> str:
        """Keep the words for "city", "road" and the like, and make up the names between them."""
        new: list[str] = []
        for name, unit in _CHINESE_PLACE.findall(run):
            if name and name not in self._places and name + unit not in self._places:
                name = self._first_free(name, self._people.chinese_given_names(name[-2:]))
            new += name, unit
        return "".join(new)

    def _email(self, value: str, at: int, host: int, attempt: int) -> str:
        mailbox = self._words(value[:at], _MAILBOX_WORDS)
        if attempt > 1 and self._holds_a_real_value(f"{mailbox}@"):
            # Among very many people, a made-up name can start or end with a real one.
            mailbox = self._code(value[:at], "secret")
        mailbox += str(attempt) if attempt else ""
        old = value[host:].strip()
        domain = self._random.pick(RESERVED_DOMAINS, fold(old))
        if spelled := re.search(r" ?[(\[]?\b(?:dot|punto)\b[)\]]? ?", old):
            domain = domain.replace(".", spelled[0])
        space = value[host : value.find(old, host)]
        return mailbox + value[at:host] + space + (domain.upper() if old.isupper() else domain)

    def _ip(self, value: str, attempt: int) -> str:
        rolls = self._random.roll(8, "ip", value.lower(), attempt)
        if ":" in value:
            return "2001:db8:" + rolls.hex(":", 2) + "::1"
        if attempt > _MOST_TRIES // 2:
            return f"10.{rolls[0]}.{rolls[1]}.{rolls[2]}"
        return f"{RESERVED_NETWORKS[rolls[0] % 3]}{1 + rolls[1] % 254}"

    def _phone(self, value: str) -> str:
        national = phones.national_number(value)
        before, _, extension = digits_of(value).partition(national)
        if ("number", national) not in self._parts:
            region = phones.region_of(national)
            for attempt in count():
                if attempt < 400:
                    new = national[0] + self._digits(national, attempt)[1:]
                else:
                    new = self._random.digits(national, attempt)
                dials = not region or attempt > 200 or phones.is_valid_in(new, region)
                clashes = dials and attempt < 800 and self._shows_a_real_number(before + new, value)
                if dials and not clashes and self._claim(national, new):
                    break
            self._parts["number", national] = new
        digits = iter(
            before + self._parts["number", national] + (extension and self._number(extension))
        )
        return _with_digits(value, digits) + "".join(digits)

    def _shows_a_real_number(self, digits: str, phone: str) -> bool:
        """Tell whether these digits, grouped like `phone`, would spell a real value such as an id.

        Up to four digits do not count, since so few say nothing about anyone.
        """
        new = _with_digits(phone, chain(digits, repeat("")))
        return any(span.end - span.start > 4 for span in self._known.find(Text(new)))

    def _code(self, value: str, kind: str) -> str:
        """Replace an id or a secret with a digit for each digit and a letter for each letter."""
        kept = self._prefix(value, kind)
        prefix, value = value[:kept], value[kept:]
        real = squeeze(value)
        if not real:
            return prefix + value
        check = checksums.check_of(real, kind)
        if not check:
            self._compose(re.findall("[0-9]+", fold(value)))
        if real.isdecimal() and not check:
            new = self._number(digits_of(real))
        elif ("code", real) in self._parts:
            new = self._parts["code", real]
        else:
            new = self._parts["code", real] = self._draw(value, real, kind, check)
        fresh = iter(new)

        def respell(run: str) -> str:
            return "".join(next(fresh).upper() if old.isupper() else next(fresh) for old in run)

        return prefix + RUN.sub(lambda match: respell(match[0]), value) + "".join(fresh)

    def _compose(self, numbers: list[str]) -> None:
        """Build the surrogate of a code such as `2024-118273` from those of its separate numbers.

        A message that quotes only `118273` then still agrees with the whole code.
        """
        whole = "".join(numbers)
        if len(numbers) > 1 and max(map(len, numbers)) > 4 and ("number", whole) not in self._parts:
            new = "".join(map(self._number, numbers))
            if len(new) == len(whole) and self._claim(whole, new):
                self._parts["number", whole] = new

    def _draw(self, value: str, real: str, kind: str, check: checksums.Check | None) -> str:
        """Draw a random code of the same shape as `real`, which is `value` without its separators.

        After many failed attempts, the checksum and length are given up, and only uniqueness is
        required.
        """
        digits = digits_of(real)
        for attempt in count():
            new = self._random.characters(real + "x" * (attempt // 2000), attempt)
            if len(digits) > 4 and len(new) == len(real) and attempt < 1500:
                # The digits in `AB48213` get the same surrogate as `48213` alone, unless that
                # breaks a checksum.
                alone = attempt < 100 and len(digits) < len(real)
                fresh = self._number(digits) if alone else self._digits(digits, attempt)
                new = _with_digits(new, iter(fresh))
            new = checksums.restore(new, real, kind)
            if check and attempt < 1500 and not check(new):
                continue
            if attempt < 1000 and len(real) < 200 and self._shows_a_real_value(new, value):
                continue
            if self._claim(real, new):
                return new
        raise AssertionError("unreachable")

    def _shows_a_real_value(self, new: str, value: str) -> bool:
        """Tell whether `new`, written with the separators of `value`, would hold a real value."""
        fresh = iter(new)
        return self._holds_a_real_value(
            RUN.sub(lambda m: "".join(next(fresh) for _ in m[0]), value)
        )

    def _prefix(self, value: str, kind: str) -> int:
        """Return the length of a prefix that is kept, such as `INV-`, `gift_card_` or `sk-`."""
        if re.fullmatch(r"[\da-fA-F-]{24,}", value):
            return 0
        if kind == "secret":
            match = _KEY_PREFIX.match(value)
            return match.end() if match and not self._holds_a_real_value(match[0]) else 0
        if kind in ("iban", "national_id") or not (
            match := re.match(r"(?:[^\W\d_]+[-_/ ]?)++", value)
        ):
            return 0
        rest = value[match.end() :]
        if len(digits_of(rest)) < 4:
            match = re.match(r"(?:[a-z]{2,12}[-_])+(?=\w*\d)", value)
            if not match:
                return 0
        words = RUN.findall(fold(match[0]))
        typed = all(len(word) < 4 or is_ordinary(word) for word in words)
        return match.end() if typed and self._known.names.isdisjoint(words) else 0


def _with_digits(value: str, digits: Iterator[str]) -> str:
    return re.sub(r"\d", lambda _: next(digits), value)


def _padded_like(new: str, old: str) -> str:
    """Start a month or day with 0 only if the old one does, so that a JSON number stays one."""
    return new.zfill(len(old)) if old.startswith("0") else new.lstrip("0") or "0"
