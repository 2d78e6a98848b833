import gzip
import html
import json
import random
from types import SimpleNamespace
from unicodedata import normalize
from urllib.parse import quote

import pytest
from msgspec import structs

from relevo.anonymize import search
from relevo.privacy.mentions import Mentions, _text_of
from relevo_proxy.errors import UserError
from support import bedrock
from support.traffic import Calls, calls


def is_mentioned(mentions, record):
    found = mentions.in_text(_text_of(record))
    assert list(mentions.in_records([record])) == [record] * found
    return found


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("José Peña", "soy JOSE PENA.", True),
        ("jose pena", "Hola,\nJosé\nPeña", True),
        ("Jose Pena", "user jose_pena_123", True),
        ("José Peña", "/u?name=Jos%C3%A9+Pe%C3%B1a", True),
        ("Ana", "banana y mañana", False),
        ("Ana Ruiz", "Mariana Ruiz", False),
        ("ana@shop.com", "mail ANA@shop.com.", True),
        ("ana@shop.com", "?to=ana%40shop.com", True),
        ("ana@shop.com", "j.ana@shop.com or ana@shop.com.mx", False),
        ("+34 612 345 678", "llama al 612-34-56-78", True),
        ("+34 612 345 678", "0034612345678", True),
        ("+7 916 123-45-67", "тел. 89161234567", True),
        ("8 (916) 123-45-67", "тел. +79161234567", True),
        ("612345678", "+34612345678", True),
        ("+1 (415) 555-0132", "call 4155550132", True),
        ("612345678", "96123456781", False),
        ("48213", "order #48213", True),
        ("48213", "order 148213, score 0.48213", False),
        ("12345678-Z", "DNI 12345678z", True),
        ("100", "only the token count has it", False),
        ("ana", "data:image/png;base64," + "Ab9" * 90 + "+aNa/xx", False),
        ("Ana Ruiz", "RUIZ, Ana", True),
        ("Ruiz, Ana", "Ana Ruiz", True),
        ("Ana Ruiz", "Ruiz García, Ana María", True),
        ("Ana Ruiz", "Ana M. Ruiz", True),
        ("Ana Ruiz", "Ana María Ruiz", True),
        ("Ana María Ruiz", "Ana Ruiz", True),
        ("Ana Ruiz García", "Ana Ruiz López", False),
        ("Ana Ruiz", "Ana Gil and Pedro Ruiz", False),
        ("Ana Ruiz", "Pedro Ruiz, Ana García", False),
        ("Ana Ruiz", "Ana will ring Ruiz", False),
        ("Ana Ruiz", "I wrote to Ruiz. Ana agreed.", False),
        ("Ana Ruiz", "My first name is Ana and my last name is Ruiz.", True),
        ("Ana Ruiz", "/u?last=Ruiz&page=2&first=Ana", True),
        ("Ana Ruiz", '{"name": {"family": "Ruiz", "given": ["Ana"]}}', True),
        ("Ana Ruiz", "> thanks to Ana\r\n>     Ruiz", True),
        ("Ana Ruiz", "<b>Ana</b>&nbsp;<b>Ruiz</b>", True),
        ("Ana Ruiz", "USER\nana ruiz", True),
        ("Ana Ruiz", "anaruiz92@correo.es, or ruizana", True),
        ("Ana Ruiz", r"Ana signs in as CORP\aruiz", True),
        ("Ana Ruiz", r"Alberto signs in as CORP\aruiz", False),
        ("José Peña", "Jos&eacute; Pe&#241;a", True),
        ("Sean O'Brien", "Sean O&#39;Brien", True),
        ("Will Smith", "ask will smith", True),
        ("Jürgen Müller", "MUELLER, Juergen", True),
        ("Ольга Иванова", "для Ольги Ивановой", True),
        ("rlopez", r"CORP\rlopez", True),
        ("tbaker", r"c:\users\tbaker\cv.pdf", True),
        (r"CORP\nvidal", r"signed in as corp\nvidal", True),
        ("ana@shop.com", "Write to ana@shop.com.Thanks", True),
        ("ana@shop.com", "ana&#64;shop.com", True),
        ("ana@shop.com", "ana [at] shop dot com", True),
        ("ana@shop.com", "mariana@shop.com, ana@shop.community", False),
        ("612 345 678", "wa_id 34612345678", True),
        ("34612345678", "tel. 612 34 56 78", True),
        ("07700 900123", "+447700900123", True),
        ("+44 7700 900123", "07700 900123", True),
        ("(415) 555-0132", "+14155550132", True),
        ("+34 612 345 678", "612 345\n    678", True),
        ("12 Harbour Street", "12 Harbour\nStreet", True),
        ("12 Harbour Street", "14 Harbour Street", False),
        ("48213", "ORD48213", True),
        ("48213", "call_3fa48213bc9", False),
        ("15/01/2009", "Nacida el 15/01/2009.", True),
        ("Rose", "ask rose 2 times", True),
        ("48213", "It costs $48213", False),
        ("2019", "it’s", False),
        ("王伟", "我是王伟先生", True),
    ],
)
def test_a_value_is_found_however_it_is_written_but_only_whole(value, text, found):
    mentions, call = Mentions([value]), Calls().chat(text)
    assert is_mentioned(mentions, call) is found
    assert list(mentions.in_records([Calls("y").chat("Hello"), call])) == [call] * found


ESCAPES = [
    quote,
    html.escape,
    str.upper,
    lambda text: json.dumps(text)[1:-1],
    lambda text: normalize("NFD", text),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: "".join(f"&#{ord(char)};" for char in text),
    lambda text: f"<b>{text}</b>",
    lambda text: f'<span class="x">{text}</span>',
    lambda text: f"**{text}**",
]
GAPS = ["", "", "", "", " ", "-", "_", ". ", "\n", "\t", "\r\n>    ", "\u200b", "\u00a0", "}"]
AROUND = ["", " ", " ", "CORP\\", "C:\\Users\\", "{", "}", '"', "%20}", "&x", "<i ", "é ", "\n"]


def misspelled(value, chance):
    """Cut a value into pieces, put gaps between them, and escape some of them or all."""

    def escaped(text):
        while chance.random() < 0.3:
            text = chance.choice(ESCAPES)(text)
        return text

    cuts = sorted(chance.choices(range(len(value)), k=chance.randrange(3)))
    pieces = (value[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    inner = "".join(escaped(piece) + chance.choice(GAPS) for piece in pieces)
    return escaped(chance.choice(AROUND) + inner + chance.choice(AROUND))


@pytest.mark.parametrize(
    "value",
    [
        *("Ana Ruiz", "José Peña", "Jürgen Müller", "Ольга Иванова", "王伟", "tbaker"),
        *("nina@shop.com", "+34 612 345 678", "48213", "12 Harbour Street", "key}9917x"),
    ],
)
def test_ruling_out_a_batch_never_loses_a_mention(value, monkeypatch):
    chance, mentions, made = random.Random(value), Mentions([value]), Calls()
    for _ in range(400):
        text = misspelled(value, chance)
        call = made.chat(text)
        if chance.random() < 0.5:
            unescaped = json.dumps(json.loads(call.request), ensure_ascii=False).encode()
            made.made[-1] = structs.replace(call, request=unescaped)
    expected = [each for each in made.made if mentions.in_text(_text_of(each))]
    assert 40 < len(expected) < 400
    # In a batch of one, no other call's mention can make up for a missed one.
    for characters in (1, 3000):
        monkeypatch.setattr(search, "_BATCH_CHARACTERS", characters)
        assert list(mentions.in_records(made.made)) == expected


def test_a_batch_without_the_value_is_not_searched_call_by_call(monkeypatch):
    mentions, made = Mentions(["Ana Ruiz"]), Calls()
    monkeypatch.setattr(mentions, "in_text", pytest.fail)
    assert not list(mentions.in_records([made.chat("Soy Ana Peña"), made.chat("Hi, <b>Eva</b>")]))


ANA = {"first_name": "Ana", "id": 7, "email": "a@b.es", "last_name": "Ruiz"}
OTHERS = [{"first_name": "Eva", "last_name": "Ruiz"}, {"first_name": "Ana", "last_name": "Gil"}]


def as_lines(record):
    return "".join(f"{key}: {value}\n" for key, value in record.items())


def as_xml(record):
    return "<person>" + "".join(f"<{k}>{v}</{k}>" for k, v in record.items()) + "</person>"


def as_cells(record):
    return "<tr>" + "".join(f"<td>{value}</td>" for value in record.values()) + "</tr>"


WRITERS = {
    "json": json.dumps,
    "indented": lambda records: json.dumps(records, indent=2),
    "json in json": lambda records: json.dumps({"result": json.dumps(records)}),
    "python": str,
    "yaml": lambda records: "".join(
        "- " + as_lines(one).strip().replace("\n", "\n  ") + "\n" for one in records
    ),
    "lines": lambda records: "\n".join(map(as_lines, records)),
    "xml": lambda records: "".join(map(as_xml, records)),
    "escaped xml": lambda records: html.escape("".join(map(as_xml, records))),
    "html table": lambda records: "".join(map(as_cells, records)),
    "csv": lambda records: "\n".join(",".join(map(str, one.values())) for one in records),
    "markdown": lambda records: "\n".join(
        "| " + " | ".join(map(str, one.values())) + " |" for one in records
    ),
    "tuples": lambda records: str([tuple(one.values()) for one in records]),
    "keywords": lambda records: str([SimpleNamespace(**one) for one in records]),
}


@pytest.mark.parametrize("step", [1, -1], ids=["first name first", "last name first"])
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_name_is_found_in_the_fields_of_one_record_and_not_across_two(write, step):
    def is_found(records):
        text = write([dict(list(one.items())[::step]) for one in records])
        return is_mentioned(Mentions(["Ana Ruiz"]), Calls().chat(text))

    assert is_found([ANA]) and is_found([OTHERS[0], ANA, OTHERS[1]])
    assert not is_found(OTHERS) and not is_found(OTHERS[::-1])


def test_a_name_that_is_given_in_two_messages_is_found():
    turns = [("Hi", "Your first name?"), ("Ana", "And your surname?"), ("Ruiz", "Thank you.")]
    assert is_mentioned(Mentions(["Ana Ruiz"]), Calls().dialogue(*turns)[-1])


PIECES = ("Hola, Jo", "sé Pe", "ña.")


def ollama_lines():
    lines = [{"message": {"content": piece}, "done": False} for piece in PIECES]
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def converse_events():
    deltas = ({"contentBlockIndex": 0, "delta": {"text": piece}} for piece in PIECES)
    return b"".join(bedrock.event("contentBlockDelta", delta) for delta in deltas)


def invoke_chunks():
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}
    deltas = (
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
        for piece in PIECES
    )
    start["content_block"]["text"] = ""
    return b"".join(map(bedrock.chunk, (start, *deltas)))


THROTTLED = bedrock.frame(
    {"message": "Slow down"}, message_type="exception", exception_type="throttlingException"
)


@pytest.mark.parametrize(
    ("path", "stream"),
    [
        ("/api/chat", ollama_lines()),
        ("/api/chat", ollama_lines() + b'{"error": "out of memory"}\n'),
        ("/api/chat", ollama_lines() + b'{"mess'),
        ("/model/m/converse-stream", converse_events()),
        ("/model/m/converse-stream", converse_events() + THROTTLED),
        ("/model/anthropic.claude-x/invoke-with-response-stream", invoke_chunks()),
        ("/model/anthropic.claude-x/invoke-with-response-stream", invoke_chunks() + THROTTLED[:9]),
    ],
    ids=["lines", "failed lines", "cut lines", "events", "failed events", "chunks", "cut chunks"],
)
def test_a_value_is_found_in_json_lines_and_binary_event_streams(path, stream):
    exchange = Calls().raw(path, {"messages": []}, stream)
    assert is_mentioned(Mentions(["José Peña"]), exchange)
    assert not is_mentioned(Mentions(["José Gil"]), exchange)


def test_a_value_is_found_in_nested_json_a_stream_and_a_compressed_body():
    made, mentions = Calls(), Mentions(["José Peña"])
    assert is_mentioned(mentions, made.chat("Who?", calls({"name": "José Peña"})))
    events = ({"choices": [{"delta": {"content": piece}}]} for piece in ("Jo", "sé Pe", "ña"))
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    streamed = made.raw("/v1/chat/completions", {"messages": []}, stream)
    assert is_mentioned(mentions, streamed)
    headers = {"content-encoding": "gzip"}
    zipped = structs.replace(streamed, response=gzip.compress(stream), response_headers=headers)
    assert is_mentioned(mentions, zipped)


@pytest.mark.parametrize("value", ["", "  ", "a", "..."])
def test_a_value_that_would_match_everything_is_refused(value):
    with pytest.raises(UserError):
        Mentions([value])
