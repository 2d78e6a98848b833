"""Make up people's names, as they are written in each language."""

import random
from collections.abc import Iterable

from faker import Faker

from training.names import Names

LOCALES = {
    "en": ["en_US", "en_US", "en_GB", "en_IN", "en_AU", "en_CA", "en_IE", "en_NZ"],
    "es": ["es_ES", "es_ES", "es_MX", "es_CO", "es_AR", "es_CL"],
    "pt": ["pt_BR", "pt_PT"],
    "fr": ["fr_FR", "fr_FR", "fr_CA", "fr_CH", "fr_BE"],
    "de": ["de_DE", "de_DE", "de_AT", "de_CH"],
    "it": ["it_IT"],
    "nl": ["nl_NL", "nl_BE"],
    "pl": ["pl_PL"],
    "ru": ["ru_RU", "ru_RU", "ru_RU", "uk_UA"],
    "zh": ["zh_CN", "zh_CN", "zh_CN", "zh_TW"],
    "ja": ["ja_JP"],
}
# People and addresses from these places turn up in every language that uses Latin letters.
ABROAD = [
    *("en_US", "en_GB", "en_IN", "es_ES", "pt_PT", "pt_BR", "fr_FR", "de_DE", "it_IT", "nl_NL"),
    *("pl_PL", "cs_CZ", "da_DK", "sv_SE", "no_NO", "fi_FI", "hu_HU", "hr_HR", "sl_SI", "ro_RO"),
    *("tr_TR", "id_ID", "et_EE", "is_IS", "vi_VN", "en_NG", "sw", "en_PK", "lt_LT", "sk_SK"),
]
_OTHER_SCRIPTS = ("ru", "zh", "ja")
_PARTICLES = ["de", "de la", "van", "van der", "von", "da", "dos", "del", "di", "bin", "al", "Le"]
# The characters with which Chinese spells foreign names.
_SYLLABLES = "阿埃艾安奥巴贝本比伯布达戴丹德迪蒂多尔菲费夫弗格哈汉赫霍基吉杰卡凯科克库拉莱兰劳勒雷里利莉林卢鲁伦罗洛马玛迈曼梅蒙米姆穆纳娜尼诺帕佩皮普奇乔萨塞桑森莎什斯索塔泰特提托瓦威韦维温沃西希辛雅亚耶伊泽扎兹"  # noqa: E501


class People:
    def __init__(self, names: Names, chinese_names: Iterable[str], rng: random.Random) -> None:
        self._rng = rng
        self._fakers: dict[str, Faker] = {}
        self._given = [name for name in names.given if name[0] < "ɐ"]
        self._family = [name for name in names.family if name[0] < "ɐ"]
        # Faker knows few Chinese given names, so others are put together from real names' parts.
        surnames = set(names.family)
        self._chinese = [name for name in chinese_names if len(name) == 3 and name[0] in surnames]

    def faker(self, language: str, abroad: float = 0) -> Faker:
        """Pick a locale of the language or, with the probability `abroad`, one from elsewhere."""
        is_local = language in _OTHER_SCRIPTS or self._rng.random() >= abroad
        return self.faker_of(
            self._rng.choice(LOCALES.get(language, ABROAD) if is_local else ABROAD)
        )

    def faker_of(self, locale: str) -> Faker:
        if locale not in self._fakers:
            self._fakers[locale] = Faker(locale, use_weighting=False)
            self._fakers[locale].seed_instance(self._rng.getrandbits(32))
        return self._fakers[locale]

    def given(self, language: str) -> str:
        if language == "zh" and self._rng.random() < 0.7:
            places = self._rng.choice([[2], [1, 2], [1, 2], [2, 1]])
            return "".join(self._rng.choice(self._chinese)[place] for place in places)
        if language not in _OTHER_SCRIPTS and self._rng.random() < 0.3:
            return self._rng.choice(self._given)
        return str(self.faker(language, abroad=0.35).first_name())

    def family(self, language: str) -> str:
        if language == "zh" and self._rng.random() < 0.8:
            return self._rng.choice(self._chinese)[0]
        if language not in _OTHER_SCRIPTS and self._rng.random() < 0.35:
            return self._rng.choice(self._family)
        return str(self.faker(language, abroad=0.35).last_name())

    def full(self, language: str) -> str:
        rng = self._rng
        given, family = self.given(language), self.family(language)
        if language == "zh":
            return self._foreign_in_chinese() if rng.random() < 0.25 else family + given
        if language == "ja":
            return family + rng.choice(["", " "]) + given
        if language == "ru":
            father = self.faker("ru").middle_name()
            forms = [f"{family} {given} {father}", f"{given} {father}", f"{family} {given}"]
            forms += [f"{family} {given[0]}. {father[0]}.", f"{given[0]}.{father[0]}. {family}"]
            return rng.choice([*forms, *[f"{given} {family}"] * 4])
        if language in ("es", "pt") and rng.random() < 0.4:
            family += " " + self.family(language)
        second = self.given(language)
        forms = [
            f"{given} {second} {family}",
            f"{given} {second[0]}{rng.choice(['.', ''])} {family}",
            f"{given[0]}. {family}",
            f"{family}, {given}",
            f"{given} {family.upper()}",
            f"{given} {family}-{self.family(language)}",
            f"{given} {rng.choice(_PARTICLES)} {family}",
        ]
        return rng.choice(forms) if rng.random() < 0.3 else f"{given} {family}"

    def name_like(self, name: str, language: str) -> str:
        """Make up a name that can stand where this one stood."""
        if language == "ru":
            # A made-up name would be in the wrong grammatical case.
            return name if self._rng.random() < 0.6 else self.full(language)
        if language == "zh" and len(name) == 1:
            return self.family(language)
        if " " in name or language == "zh":
            other = self.full(language)
        else:
            other = self._rng.choice([self.given, self.family])(language)
        return other.lower() if name.islower() else other

    def _foreign_in_chinese(self) -> str:
        rng = self._rng
        words = (rng.sample(_SYLLABLES, rng.randint(2, 4)) for _ in range(rng.randint(1, 2)))
        return "·".join("".join(word) for word in words)
