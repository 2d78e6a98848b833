import gzip
import json

import pytest
from msgspec import structs

from relevo.privacy.mentions import Mentions
from relevo_proxy.errors import UserError
from support.traffic import Calls, calls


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
        ("612345678", "+34612345678", True),
        ("+1 (415) 555-0132", "call 4155550132", True),
        ("612345678", "96123456781", False),
        ("48213", "order #48213", True),
        ("48213", "order 148213, score 0.48213", False),
        ("12345678-Z", "DNI 12345678z", True),
        ("100", "only the token count has it", False),
        ("ana", "data:image/png;base64," + "Ab9" * 90 + "+aNa/xx", False),
        ("王伟", "我是王伟先生", True),
    ],
)
def test_a_value_is_found_however_it_is_written_but_only_whole(value, text, found):
    assert Mentions([value]).in_record(Calls().chat(text)) is found


def test_a_value_is_found_in_nested_json_a_stream_and_a_compressed_body():
    made, mentions = Calls(), Mentions(["José Peña"])
    assert mentions.in_record(made.chat("Who?", calls({"name": "José Peña"})))
    events = ({"choices": [{"delta": {"content": piece}}]} for piece in ("Jo", "sé Pe", "ña"))
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    streamed = made.raw("/v1/chat/completions", {"messages": []}, stream)
    assert mentions.in_record(streamed)
    headers = {"content-encoding": "gzip"}
    zipped = structs.replace(streamed, response=gzip.compress(stream), response_headers=headers)
    assert mentions.in_record(zipped)


@pytest.mark.parametrize("value", ["", "  ", "a", "..."])
def test_a_value_that_would_match_everything_is_refused(value):
    with pytest.raises(UserError):
        Mentions([value])
