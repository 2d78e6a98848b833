"""What a word is on its own: a name, an ordinary English or Spanish word, both, or neither.

Ordinary words come from simplemma's dictionaries and names from Faker's lists. Both are noisy, so
the lists here settle the words that matter most. Everything is looked up folded.
"""

import importlib
import pkgutil
import re
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cache, lru_cache

from relevo.letters import fold, word_set

PARTICLES = word_set("de del la las los y da das do dos di du van von der den ten ter el al bin le")

FUNCTION_WORDS = PARTICLES | word_set("""
    a about after again all also am an and any are as at back be been before but by can could did
    does for from get got had has have he hello her here hey hi him his how i if in is it its just
    me more much my need no not now of off ok okay on one only or our out over please said she
    should since so some sorry still sure thank thanks that the their them then there these they
    this to too up us very want was we well were what when where which who why with would yes yet
    you your im ive id ill dont cant wont didnt doesnt isnt wasnt hasnt havent thats whats wheres
    u ur pls plz thx tnx ty sry btw asap fyi lol omg idk tbh yo hiya yeah yep nope hmm
    ahi ahora algo alli aqui asi ayer bien buenas buenos como con cual cuando desde donde e ella
    ellos en era es esa ese eso esta estan este esto estoy fue gracias ha han hasta hay hola hoy
    les lo mas mi mis muy nada ni nos o os otra otro para pero por porque que quien se ser si sin
    sobre somos son soy su sus tambien te tengo tiene todo tu tus un una uno usted vale ya
    q k x xq pq xfa porfa porfis tb tmb pa jaja jajaja holi ola oye dale
""")

# Names that, in lower case, are far more often the ordinary word.
EVERYDAY = word_set("""
    will may mark bill grant chase hope faith joy grace rose dawn summer autumn april june august
    art pat sue rob bob don drew frank max miles ray rich guy gene earl dean hunter mason amber
    crystal ruby pearl ivy iris lily daisy holly heather penny sandy misty brandy sherry ginger
    jade jean jack lance cliff chip buck ash dot rusty sunny kit
    wade clay reed sky star angel christian destiny charity
    melody carol robin olive hazel violet brown white black green gray grey blue gold silver long
    short little young small best good strong price page park hill wood woods stone field fields
    king cook baker bell hall ward west north south east day days weeks love lane case cash key
    ball banks bank church cross rice fox wolf bird berry bush lake rivers waters wells house
    power powers post hand head hood moon snow frost winter spring sharp wise rush booth gates
    mills wall watts marks burns chambers glass bass bond keys lock carry marry merry van ship
    rosa blanca blanco luz paz sol mar luna alba aurora gloria victoria esperanza dolores
    consuelo mercedes nieves rocio estrella paloma flor flores margarita violeta azul dulce clara
    linda bella amor alma vida cruz domingo julio abril mayo santo santos salvador pastor marco
    justo leon franco amado moreno rubio delgado bravo calle casa casas campo campos mesa real rey
    reyes torre torres valle vega rio rios sierra prado plaza puente fuente fuentes iglesia bueno
    cuenta pago leal caro calvo roca marina leo ida ira eres sale salas nieto sobrino mata polo
    alta best curro gracia segundo maximo benigno benigna salud transito flora lisa
    remedios socorro milagros asuncion concepcion america cortes corona coral gala pia sala visa
    law smart bright branch flowers walls pace golden cherry english french german fisher farmer
    mate holder swift stark gross bean lord amigo anda armas barco barrio botella cabeza cabo cadena
    camino carrera carro chico costa cristal cuesta grande guerra izquierdo madera malo mercado
    pareja pena puerta reina rico rojo rueda seco segura sola vela
""")

# Words that are a name somewhere in the world, and in these two languages nearly never.
_COMMON = word_set("""
    read company sales cases pages font add else true made run line come lot job til link less side
    valid ever author press media friend reason age unique general server early among prior chance
    floor edit unknown red echo per ver tal tan durante dia ante sera zona alto cara buena mal
    deja toma pasa alla lees vives
""")

# Words of shops and software that the dictionaries lack.
TRADE = word_set("""
    acct addr admin airpods amazon amex android api apis app apps apt auth bizum bluetooth cel cp
    chatgpt chrome cli config correos cp css csv curp cvc cvv db dhl dni dob dpto depto ebay etc
    excel facebook faq fedex firefox github gmail google gps hotmail html http https iban icloud
    ids info instagram insta ios ip ipad iphone iva javascript json kg klarna linkedin linux login
    macbook mastercard microsoft mrw msg netflix nie nif nro num openai otp outlook paypal pc pdf
    postcode promo pw python qty ref repo rfc rma samsung sdk seur signup sku sms sony spotify sql
    ssn tel telegram tfno tiktok tlf twitter uber ups url usb usd eur gbp mxn username usps utc
    uuid venmo whatsapp wifi wsp www xbox xml yahoo yaml youtube zelle com org net est pst cet
    alexa siri bday clabe anthropic gemini gpt llm nike adidas zara
    pnr vcard vcalendar utf sha ipv covid oauth tls xlsx
""")

_NAMELIKE_PLACES = word_set("""
    austin charlotte dallas denver phoenix orlando houston boston paris london sydney florence
    georgia virginia carolina dakota montana india asia africa israel jordan chad kenya santiago
    valencia sevilla granada toledo murcia zaragoza cordoba lima bogota medellin rosario mendoza
    washington cleveland york vegas angeles madison lincoln milan roma berlin francia guadalajara
""")

CITIES = word_set("""
    seattle chicago miami atlanta philadelphia minneapolis detroit newark texas california florida
    toronto vancouver montreal manchester birmingham liverpool edinburgh glasgow dublin melbourne
    amsterdam lisbon tokyo madrid barcelona bilbao malaga alicante valladolid monterrey quito
    caracas montevideo mexico espana spain europe europa vegas
""")
"""Often spoken of, and nobody's name here. Alone, they give the models no reason to read."""

_CORE_LOCALES = ("en_US", "en_GB", "es_ES", "es_MX", "es_AR")
_ACCENTED = {"a": "á", "e": "é", "i": "í", "o": "ó", "u": "úü", "n": "ñ"}
_SOUNDS_LIKE = {"s": "cz", "c": "s", "z": "s", "b": "v", "v": "b", "i": "y", "j": "g"}
_CLITIC = re.compile(r"(?<=.[aeinrd])(?:(?:me|te|se|nos)(?:l[oae]s?)?|l[oae]s?)$")


class Sort(Enum):
    FUNCTION = auto()
    """Holds a sentence together, and is never a name."""
    WORD = auto()
    EITHER = auto()
    """An ordinary word that is also somebody's name."""
    NAME = auto()
    UNKNOWN = auto()


@cache
def names_in(locale: str, which: str) -> tuple[str, ...]:
    """One of Faker's lists, such as `first_names_female` or `last_names`, word by word."""
    provider = importlib.import_module(f"faker.providers.person.{locale}").Provider
    listed = getattr(provider, which, ())
    if isinstance(listed, property):
        return ()
    return tuple(dict.fromkeys(word for name in listed for word in name.split() if len(word) > 1))


@cache
def _names(which: str, core: bool = False) -> frozenset[str]:
    import faker.providers.person as people

    locales = _CORE_LOCALES if core else [m.name for m in pkgutil.iter_modules(people.__path__)]
    lists = (which, f"{which}_male", f"{which}_female")
    listed = {name for locale in locales for part in lists for name in names_in(locale, part)}
    return frozenset(map(fold, listed))


def is_given_name(folded: str) -> bool:
    return folded in _names("first_names")


def is_surname(folded: str) -> bool:
    return folded in _names("last_names")


def is_familiar(folded: str) -> bool:
    """A name that is usual in English or Spanish."""
    return folded in _names("first_names", True) or folded in _names("last_names", True)


@cache
def _places() -> frozenset[str]:
    from faker.providers.address.en_US import Provider as English
    from faker.providers.address.es_ES import Provider as Spanish

    listed = (*English.states, *English.countries, *Spanish.states, *Spanish.countries)
    return _NAMELIKE_PLACES | CITIES | {fold(place) for place in listed}


def is_place(folded: str) -> bool:
    return folded in _places()


def is_state(folded: str) -> bool:
    """The two letters of a US state."""
    from faker.providers.address.en_US import Provider

    return folded.upper() in Provider.known_usps_abbr


@cache
def _dictionary(language: str) -> Mapping[str, str]:
    from simplemma.strategies.dictionaries import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary(language)


def _spellings(folded: str) -> Iterator[str]:
    for word in dict.fromkeys((folded, folded.replace("n", "ñ", 1))):
        yield word
        for at, letter in enumerate(word):
            for accented in _ACCENTED.get(letter, ""):
                yield word[:at] + accented + word[at + 1 :]


@lru_cache(maxsize=1 << 16)
def in_dictionary(folded: str) -> bool:
    if folded in _dictionary("en"):
        return True
    return any(spelling in _dictionary("es") for spelling in _spellings(folded))


@lru_cache(maxsize=1 << 16)
def sort_of(folded: str) -> Sort:
    if folded in FUNCTION_WORDS or folded.endswith("n't"):
        return Sort.FUNCTION
    if folded in EVERYDAY:
        return Sort.EITHER
    if folded in TRADE or folded in _COMMON:
        return Sort.WORD
    if len(folded) > 30:
        return Sort.UNKNOWN
    if folded in _names("first_names", True):
        return Sort.NAME
    named = is_given_name(folded) or is_surname(folded)
    if in_dictionary(folded):
        return Sort.EITHER if named else Sort.WORD
    if named:
        return Sort.NAME
    # Spanish hangs pronouns on its verbs, as in "mándenlo", and no dictionary lists them all.
    verb = _CLITIC.sub("", folded)
    return (
        Sort.WORD if len(verb) > 3 and _dictionary("es").get(verb, verb) != verb else Sort.UNKNOWN
    )


def is_spanish_word(folded: str) -> bool:
    return folded not in _dictionary("en") and in_dictionary(folded)


def is_ordinary(folded: str) -> bool:
    """In lower case, this is read as a word and not as a name."""
    sort = sort_of(folded)
    if sort is Sort.EITHER:
        return folded in EVERYDAY or not is_familiar(folded)
    return sort in (Sort.FUNCTION, Sort.WORD)


@lru_cache(maxsize=1 << 14)
def is_misspelt(folded: str) -> bool:
    """An unknown word that is one common slip away from a known one: "realy", "nesesito"."""
    if not 5 <= len(folded) <= 20 or sort_of(folded) is not Sort.UNKNOWN:
        return False
    mended = {"h" + folded}
    for at, letter in enumerate(folded):
        slips = [
            letter * 2,
            *(_SOUNDS_LIKE.get(letter, "") if len(folded) > 5 or letter == "i" else ""),
        ]
        if letter == folded[at - 1]:
            slips.append("")
        mended.update(folded[:at] + slip + folded[at + 1 :] for slip in slips)
    return any(word in _dictionary("en") or word in _dictionary("es") for word in mended)


def load() -> None:
    """Read the lists now, and not at the first word that needs them."""
    sort_of("zzyzx")
    is_familiar("")
    is_place("")
