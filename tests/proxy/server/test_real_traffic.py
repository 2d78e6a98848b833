import json
import random
from urllib.parse import urlsplit

from relevo_proxy.dialects import dialect_of
from support.recording import eventually, stored


def pieces(body, draw):
    """Cut anywhere, inside characters and events too."""
    cuts = sorted(draw.randrange(len(body) + 1) for _ in range(draw.choice([0, 3, 40])))
    return [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def test_every_recorded_exchange_passes_byte_for_byte(proxy, provider, shared):
    with (shared / "traffic" / "exchanges.jsonl").open() as lines:
        rows = [json.loads(line) for line in lines]
    draw, expected = random.Random(0), {}
    connection, prefix = proxy.connect()
    for row in rows:
        url = urlsplit(row["url"])
        path = f"{url.path}?{url.query}".removesuffix("?")
        request = json.dumps(row["request"], ensure_ascii=False).encode()
        response = row["response"].encode()
        headers, chunks = {"Content-Type": row["content_type"]}, pieces(response, draw)
        provider.script = lambda call, status=row["status"], headers=headers, chunks=chunks: (
            call.stream(*chunks, status=status, headers=headers)
        )
        body = draw.choice([request, filter(None, pieces(request, draw))])
        connection.request(row["method"], prefix + path, body)
        answer = connection.getresponse()
        assert (answer.status, answer.read()) == (row["status"], response), row["id"]
        assert answer.headers["Content-Type"] == row["content_type"]
        assert (provider.seen[-1].path, provider.seen[-1].body) == (path, request), row["id"]
        assert ("x-relevo-id" in answer.headers) == bool(
            dialect_of(path) and row["method"] == "POST"
        )
        if "x-relevo-id" in answer.headers:
            expected[answer.headers["x-relevo-id"]] = (request, response, row["id"])

    assert len(expected) >= sum(row["dialect"] != "other" for row in rows) > 0
    eventually(lambda: proxy.health()["recorded"] == len(expected))
    for record in stored(proxy.store):
        request, response, name = expected[record.id]
        assert (record.request, record.response) == (request, response) or (
            b"mcp" in request and b"removed" in record.request
        ), name
