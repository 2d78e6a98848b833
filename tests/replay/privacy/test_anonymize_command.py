import json


def test_jsonl_gives_spans_in_code_points(project, replay):
    texts = ["😀 soy Ana Ruiz", "nothing\u2028here", "\ud800 pedido 48213"]
    lines = "\ufeff" + "".join(json.dumps({"text": text, "id": 1}) + "\r\n\r\n" for text in texts)
    done = replay("anonymize", "--jsonl", "--rules-only", stdin=lines)
    first, second, third = map(json.loads, done.stdout.split("\n")[:-1])
    assert first["spans"] == [{"start": 6, "end": 14, "kind": "person"}]
    assert "Ruiz" not in first["text"] and "48213" not in third["text"]
    assert second == {"text": texts[1], "spans": []}
    assert "Rules only" in done.stderr


def test_a_json_file_stays_json(project, replay):
    (project.root / "talk.json").write_text('{"order_id": 48213, "text": "pedido 48213"}')
    new = json.loads(replay("anonymize", "--rules-only", "talk.json").stdout)
    assert new["text"] == f"pedido {new['order_id']}" != "pedido 48213"


def test_bad_input_is_named_and_not_quoted(project, replay):
    done = replay("anonymize", "--jsonl", stdin='{"text": "a"}\nAna Ruiz\n', status=2)
    assert ":2:" in done.stderr and "Ruiz" not in done.stderr and not done.stdout
    (project.root / "wide.txt").write_text("Ana Ruiz", "utf-16-le")
    assert "UTF-8" in replay("anonymize", "wide.txt", status=2).stderr
