import datetime
import ipaddress
import json
import re
import uuid

import phonenumbers
import pytest
from faker.providers.person.en_US import Provider as English
from faker.providers.person.es_ES import Provider as Spanish
from faker.providers.person.es_MX import Provider as Mexican
from faker.providers.person.ru_RU import Provider as Russian
from faker.providers.person.zh_CN import Provider as Chinese
from stdnum import iban, luhn
from stdnum.es import dni, nie
from stdnum.mx import curp, rfc
from stdnum.us import ssn

from relevo.anonymize import Anonymizer, Document
from relevo.anonymize.dates import MONTHS
from support.anonymizing import anonymized as with_tags

KEYS = [bytes([number]) for number in range(12)]


def anonymized(value, key=b"key", **options):
    (done,) = Anonymizer(key).anonymize([Document(value, **options)])
    assert not done.blocked
    return done.value


def test_a_name_is_followed_into_any_case_part_and_id():
    new = anonymized(
        [
            {"first_name": "Íñigo", "last_name": "Okafor"},
            "OKAFOR, inigo",
            "inigo.okafor92@correo.es",
            "file inigoOkafor_v2, by iokafor",
        ]
    )
    first, last = new[0]["first_name"], new[0]["last_name"]
    assert new[1] == f"{last.upper()}, {first.lower()}"
    assert re.fullmatch(rf"{first}\.{last}\d\d@example\.(com|org|net)".lower(), new[2])
    assert re.fullmatch(rf"file {first.lower()}{last}_v2, by \w{last.lower()}", new[3])


@pytest.mark.parametrize("order", [42, 482, 4821, 48213, 4821377001])
def test_an_id_is_the_same_as_a_number_a_string_and_prose(order):
    new = anonymized(
        [{"order_id": order}, f'{{"order_id":{order}}}', f"pedido {order}", f"/orders/{order}"]
    )
    fake = new[0]["order_id"]
    assert isinstance(fake, int) and fake != order and len(str(fake)) == len(str(order))
    assert new[1:] == [f'{{"order_id":{fake}}}', f"pedido {fake}", f"/orders/{fake}"]


def test_other_spellings_of_a_value_stay_in_step():
    card, ending, phone, bare, dob, spelled = anonymized(
        [
            "4539 1488 0343 6467",
            "my 6467 one",
            "+34 655 01 92 83",
            "655019283",
            {"dob": "1990-04-25"},
            "April 25, 1990",
        ]
    )
    assert ending == f"my {card[-4:]} one"
    assert phone.replace(" ", "") == "+34" + bare
    born = datetime.date.fromisoformat(dob["dob"])
    assert spelled == f"{born:%B} {born.day}, {born.year}"


def test_a_known_value_spares_words_and_prices_that_look_like_it():
    policy = "Will you pay $1250? We will ship brown boxes."
    value = [
        {"first_name": "Will", "last_name": "Brown", "last4": "1250"},
        policy,
        {"price": 1250},
        "Thanks, Will",
    ]
    new = anonymized(value)
    assert new[1:] == [policy, {"price": 1250}, f"Thanks, {new[0]['first_name']}"]


@pytest.mark.parametrize(
    ("real", "is_valid"),
    [
        ("4539 1488 0343 6467", lambda new: new[0] == "4" and luhn.is_valid(new.replace(" ", ""))),
        ("ES79 2100 0813 6101 2345 6789", iban.is_valid),
        ("GB29 NWBK 6016 1331 9268 19", iban.is_valid),
        ("12345678Z", dni.is_valid),
        ("X2482300W", nie.is_valid),
        ("BOXW310820HNERXN09", curp.is_valid),
        ("GODE561231GR8", rfc.is_valid),
        ("536-90-4399", ssn.is_valid),
        ("+34 655 01 92 83", lambda new: phonenumbers.is_valid_number(phonenumbers.parse(new))),
        ("+1 415-867-5309", lambda new: phonenumbers.is_valid_number(phonenumbers.parse(new))),
        ("7c9e6679-7425-40de-944b-e07fc1f90ae7", lambda new: uuid.UUID(new).version == 4),
    ],
)
def test_format_and_checksum_are_kept(real, is_valid):
    def shape(text):
        return re.sub(r"[0-9a-z]", "a", re.sub("[A-Z]", "A", text))

    for key in KEYS:
        new = anonymized(real, key)
        assert new != real and is_valid(new) and shape(new) == shape(real)


def test_addresses_on_the_internet_are_reserved_ones():
    for key in KEYS:
        assert not any(
            ipaddress.ip_address(new).is_global
            for new in anonymized(["83.44.192.17", "2a02:c7f:8e1a::17"], key)
        )


def test_language_and_gender_are_kept():
    spanish = {"female": set(), "male": set()}
    for provider in (Spanish, Mexican):
        spanish["female"].update(" ".join(provider.first_names_female).split())
        spanish["male"].update(" ".join(provider.first_names_male).split())
    for key in KEYS:
        new = anonymized({"first_names": ["Lucía", "Javier", "Kimberly", "Kenneth"]}, key)
        lucia, javier, kimberly, kenneth = new["first_names"]
        assert lucia in spanish["female"] and javier in spanish["male"]
        assert (
            kimberly not in English.first_names_male and kenneth not in English.first_names_female
        )
        assert not {kimberly, kenneth} & (spanish["female"] | spanish["male"])


def test_surrogates_depend_on_the_key_and_not_on_the_conversation():
    text = "Soy Ana Ruiz, pedido 48213"
    assert anonymized([text, "otro pedido 99120"])[0] == anonymized(text)
    assert anonymized(text, b"other") != anonymized(text)


def test_crowded_values_stay_distinct_and_never_real():
    value = {"order_ids": list(range(1, 300)), "first_names": list(English.first_names_female)}
    for name, new in anonymized(value).items():
        assert len(set(new)) == len(value[name]) and not set(new) & set(value[name])


def test_a_number_after_an_id_or_an_address_keeps_its_own_surrogate():
    order, phone, prose = with_tags(
        ["48213", "655 01 92 83", "pedido 48213 15 días tarde, Calle Mayor 3, 655 01 92 83"],
        {"address": "Calle.*"},
    )
    assert prose.startswith(f"pedido {order} 15 días tarde, Calle ") and prose.endswith(phone)


def test_a_postcode_and_a_name_that_is_also_a_word_match_their_fields():
    fields, prose = anonymized(
        [{"first_name": "Dale", "zip": "66887-3327"}, "Hola Dale: Calle Mayor 3, 66887-3327"]
    )
    assert prose.startswith(f"Hola {fields['first_name']}:") and prose.endswith(fields["zip"])


def test_a_known_value_that_starts_inside_another_is_replaced_to_its_end():
    fields, prose = anonymized([{"zip": "N18 8TB"}, "It is 4 Elm Lane, N18 8TB."])
    assert prose.endswith(f", {fields['zip']}.")


def test_json_in_a_string_keeps_its_layout_and_escapes():
    new = anonymized('{ "full_name" :"Jos\\u00e9\\tP\\u00e9rez",\n "note": "caf\\u00e9" }')
    assert re.fullmatch(r'\{ "full_name" :"\w+\\t\w+",\n "note": "caf\\u00e9" \}', new)
    assert "rez" not in json.loads(new)["full_name"]


def test_a_known_value_in_a_kept_place_blocks_the_document():
    value = {"id": "call_48213", "text": "pedido 48213"}
    (done,) = Anonymizer(b"key").anonymize([Document(value, lambda path: path == ("id",))])
    assert done.value is None and "order_id" in done.blocked and "48213" not in done.blocked


def test_nesting_past_the_limit_blocks_the_document():
    value = []
    for _ in range(5000):
        value = [value]
    assert "nested" in Anonymizer(b"key").anonymize([Document(value)])[0].blocked


def test_a_reported_value_is_replaced_and_nothing_else():
    value = ["ask Cricket or CRICKET", "pedido 48213"]
    done = Anonymizer(b"key").replace_known(value, {"Cricket": "person"})
    assert "cricket" not in done.value[0].lower() and done.value[1] == value[1]
    later = Anonymizer(b"key", extra_values={"Cricket": "person"}).anonymize([Document(value)])
    assert later[0].value[0] == done.value[0]


def test_an_address_keeps_its_state_and_a_sound_ordinal():
    texts = [f"311 W {n}1st Street, New York, NY 10036" for n in range(2, 10)]
    for new in (with_tags(text, {"address": ".+"}) for text in texts):
        ordinal = r"(?:1\dth|[2-9](?:1st|2nd|3rd|[04-9]th))"
        assert re.fullmatch(rf"(?!311)\d+ W {ordinal} Street, New York, NY (?!10036)\d+", new)


def test_a_streets_own_name_is_followed_outside_the_address():
    address, later = with_tags(
        ["Vivo en Calle del Almendro 27.", "Llega a Almendro el lunes."], {"address": "Calle.*27"}
    )
    street = re.search(r"del (\w+)", address)[1]
    assert street != "Almendro"
    assert later == f"Llega a {street} el lunes."


@pytest.mark.parametrize(
    ("cue", "date"),
    [("I was born on", "june thirty-first 1972"), ("nací el", "quince de marzo de 1980")],
)
def test_a_birthday_spelled_in_words(cue, date):
    new = anonymized(f"{cue} {date}")
    assert set(re.findall(r"\w+", new)) & set(re.findall(r"\w{3,}", date)) == set()
    assert len(new.split()) == len(f"{cue} {date}".split())


def test_russian_names_keep_their_script_and_agree_in_every_case():
    value = ["Иван Сергеевич Петров и Анна Петрова", "для Ивана Петрова", "Анне Петровой"]
    for key in KEYS[:4]:
        said, his, hers = with_tags(value, {"person": "Иван Сергеевич Петров|Анна Петрова"}, key)
        ivan, father, petrov, _, anna, petrova = said.split()
        assert ivan in Russian.first_names_male and anna in Russian.first_names_female
        assert father in Russian.middle_names_male and petrov in Russian.last_names_male
        assert (petrova, his) == (f"{petrov}а", f"для {ivan}а {petrov}а")
        assert hers == f"{anna[:-1]}е {petrov}ой"


@pytest.mark.parametrize("name", ["Илья", "Любовь", "Игорь", "Никита", "Цой", "Достоевского"])
def test_a_russian_name_of_a_rare_form_is_not_a_part_of_its_surrogate(name):
    for key in KEYS[:4]:
        assert name[:-1].lower() not in with_tags(name, {"person": ".+"}, key).lower()


def test_chinese_names_keep_their_script_and_their_parts():
    for key in KEYS[:4]:
        said, given, surname = with_tags(
            ["我是王小明", "小明你好", "王先生"], {"person": "王小明|王(?=先)"}, key
        )
        name = said.removeprefix("我是")
        assert name[0] in Chinese.last_names and name[1:] in Chinese.first_names
        assert (given, surname) == (f"{name[1:]}你好", f"{name[0]}先生") and "王" not in said


@pytest.mark.parametrize(
    ("language", "date"),
    [("de", "14. April 1983"), ("fr", "14 avril 1983"), ("ru", "14 апреля 1983")],
)
def test_a_birth_month_moves_as_its_number_does(language, date):
    new = anonymized({"birth_date": "1983-04-14", "note": date})
    year, month, day = map(int, new["birth_date"].split("-"))
    assert new["note"].replace(".", "").lower() == f"{day} {MONTHS[language][month - 1]} {year}"
    assert month != 4


def test_a_chinese_address_keeps_its_form():
    new = with_tags("请寄到杭州市文三路138号。", {"address": "杭州.*号"})
    assert re.fullmatch(r"请寄到(?!杭州)\w\w市(?!文三)\w\w路(?!138)\d{3}号。", new)


def test_a_name_made_only_of_particles_is_replaced():
    new = anonymized({"full_name": "Van Le"})["full_name"]
    assert len(new.split()) == 2 and {"Van", "Le"}.isdisjoint(new.split())


def test_the_words_after_a_very_long_value_stay():
    address = (
        "Flat 41, Second Floor, Saint Bartholomew Mansions, 128 Upper Richmond Road West, "
        "East Sheen, Richmond upon Thames, SW14 8DS"
    )
    request = " and tell me when the parcel will arrive"
    new = anonymized({"address": address, "content": f"Ship to {address}{request}"})
    assert new["content"] == f"Ship to {new['address']}{request}"
    assert "Bartholomew" not in new["address"]


def test_a_long_value_of_many_parts_is_replaced_to_its_end():
    value = "-".join(f"q{number}" for number in range(100, 140))
    done = Anonymizer(b"key").replace_known(f"Use {value} now", {value: "secret"})
    assert [(span.start, span.end) for span in done.spans] == [(4, 4 + len(value))]


@pytest.mark.parametrize("key", KEYS)
def test_a_made_up_phone_does_not_spell_a_real_id_of_its_conversation(key):
    phone = {"phone": "(212) 736-5041"}
    usual = with_tags(phone, key=key)["phone"]
    number = usual[6:].replace("-", "")

    new = with_tags(phone | {"customer_id": f"C-{number}"}, key=key)

    assert re.fullmatch(r"\(\d{3}\) \d{3}-\d{4}", new["phone"])
    assert number not in re.sub(r"\D", "", json.dumps(new))
