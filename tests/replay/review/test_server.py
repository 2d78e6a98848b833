import http.client
import json
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from relevo.review.server import MOST_BODY_BYTES
from support.harvesting import write

CASE = "input: Where is my order?\n"


def send(address, target, body=None, token=None, **headers):
    url = urlsplit(address)
    token = url.query.removeprefix("token=") if token is None else token
    connection = http.client.HTTPConnection(url.netloc)
    data = json.dumps(body) if isinstance(body, dict) else body
    method = "GET" if body is None else "POST"
    connection.request(method, target, data, {"Authorization": f"Bearer {token}", **headers})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def version_of(address):
    return json.loads(send(address, "/api/open", {"id": "shop/one"}).text)["row"]["version"]


@pytest.fixture
def case_file(project):
    return write(project, "new/one.yaml", CASE)


@pytest.mark.parametrize(
    "wrong",
    [
        {"token": ""},
        {"token": "é" * 32},
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example:80"},
        {"Origin": "http://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=ascii,
)
def test_requests_from_elsewhere_are_refused(case_file, review, wrong):
    address = review().address
    refused = send(address, "/api/drop", {"versions": {"shop/one": version_of(address)}}, **wrong)
    assert refused.status == 403 and case_file.exists()


def test_it_works_through_a_forwarded_port(case_file, review):
    forwarded = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    address = review().address
    shown = {"versions": {"shop/one": version_of(address)}}
    assert send(address, "/api/drop", shown, **forwarded).status == 200
    assert not case_file.exists()


def test_the_page_needs_the_token_and_the_ticket_gives_it_once(case_file, review):
    page = review()
    assert send(page.address, "/").status == 403
    ticket = f"/?{urlsplit(page.single_use_address).query}"
    opened = send(page.address, send(page.address, ticket).headers["Location"])
    assert opened.status == 200
    assert opened.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert opened.headers["Cache-Control"] == "no-store"
    assert send(page.address, ticket).status == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b'{"id": "\xff"}', 400),
        (b'{"x":' + b"[" * 100_000, 400),
        ({"versions": 7}, 400),
        ({"versions": {"shop/../../replay": ""}}, 200),
        (b" " * (MOST_BODY_BYTES + 1), 413),
    ],
    ids=range(6),
)
def test_bad_requests_change_nothing(case_file, review, body, status):
    assert send(review().address, "/api/drop", body).status == status
    assert case_file.read_text() == CASE


def test_an_edit_made_elsewhere_is_not_overwritten(case_file, review):
    address = review().address
    version = version_of(address)
    case_file.write_text(f"{CASE}category: mine\n")
    change = {"id": "shop/one", "version": version, "category": "theirs"}
    assert "has changed" in send(address, "/api/update", change).text
    assert "mine" in case_file.read_text()


def test_reloading_finds_cases_added_since(project, case_file, review):
    address = review().address
    send(address, "/api/cases", {})
    write(project, "new/two.yaml", CASE)
    assert len(json.loads(send(address, "/api/cases", {}).text)["rows"]) == 2


def test_a_case_with_an_unreadable_request_is_named(project, review):
    write(project, "new/odd.yaml", "request: {dialect: openai-chat, model: m, body: {messages: 7}}")
    refused = send(review().address, "/api/cases", {})
    assert refused.status == 422 and "odd.yaml" in refused.text


def test_a_drawn_case_names_no_model_and_no_grade(after_a_run, review):
    drawn = send(review().address, "/api/draw", {}).text
    assert "Happy to help" in drawn
    assert "local:" not in drawn and "Thought it over" not in drawn


def test_the_command_listens_on_loopback_only_and_stops_on_ctrl_c(case_file):
    command = [sys.executable, "-m", "relevo", "review", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert send(process.stdout.readline().strip(), "/api/cases", {}).status == 200
            sockets = psutil.Process(process.pid).net_connections()
            assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_the_command_says_what_is_wrong(project, replay):
    assert "replay harvest" in replay("review", "--no-open", status=2).stderr
    write(project, "new/one.yaml", CASE)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = replay("review", "--no-open", "--port", taken.getsockname()[1], status=2)
    assert "--port" in busy.stderr


def rows_at(address):
    return json.loads(send(address, "/api/cases", {}).text)["rows"]


def test_the_list_does_not_wait_for_the_checks_to_be_probed(project, review):
    write(project, "new/one.yaml", CASE)
    write(project, "new/two.yaml", f"{CASE}expected: billing\n")
    address = review().address
    one, two = rows_at(address)
    assert one["tests_content"] is two["tests_content"] is None
    probed = json.loads(send(address, "/api/probe", {}).text)
    assert probed == {one["version"]: False, two["version"]: True}
    assert [row["tests_content"] for row in rows_at(address)] == [False, True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("suite.yaml", "expect: [not_empty]\n"),
        ("prompts/app.md", "Be thorough."),
        ("new/one.yaml", "input: Where is my refund?\n"),
    ],
)
def test_a_new_list_shows_a_change_to_any_file_that_a_case_uses(project, review, name, text):
    write(project, "prompts/app.md", "Be brief.")
    write(project, "new/one.yaml", f"{CASE}system: {{file: prompts/app.md}}\n")
    address = review().address
    before = rows_at(address)
    assert rows_at(address) == before
    write(project, name, text)
    assert rows_at(address)[0]["version"] != before[0]["version"]


def leftover_words(address):
    send(address, "/api/cases", {})
    return {one["word"]: one for one in json.loads(send(address, "/api/leftovers", {}).text)}


def test_leftover_words_follow_what_is_accepted_and_dropped(project, review, monkeypatch):
    monkeypatch.setattr("relevo.review.leftover_words._MOST_WORDS", 1)
    write(project, "new/one.yaml", "input: Write to ana@shop.test\n")
    dropped = write(project, "new/three.yaml", "input: Tell Zorblatt the secret\n")
    write(project, "new/two.yaml", "input: Ask Zorblatt again\n")
    address = review().address
    assert list(leftover_words(address)) == ["ana@shop.test"]
    send(address, "/api/accept", {"versions": {"shop/one": version_of(address)}})
    assert leftover_words(address)["Zorblatt"]["cases"] == ["shop/three", "shop/two"]
    dropped.unlink()
    assert leftover_words(address)["Zorblatt"]["context"] == "Ask Zorblatt again"


def test_allowed_values_are_not_leftover_words(project, review):
    write(project, "new/one.yaml", "input: Ask Zorblatt about Quuxley\n")
    (project.root / "replay.toml").write_text('[privacy]\nallow = ["Zorblatt"]\n')
    assert list(leftover_words(review().address)) == ["Quuxley"]


def test_a_category_is_spelled_as_the_files_now_spell_it(project, review):
    first = write(project, "new/a.yaml", f"{CASE}category: Orders\n")
    write(project, "new/one.yaml", f"{CASE}category: orders\n")
    address = review().address

    def category_of(name):
        return json.loads(send(address, "/api/open", {"id": f"shop/{name}"}).text)["row"][
            "category"
        ]

    assert category_of("one") == "Orders"
    first.write_text(f"{CASE}category: ORDERS\n")
    assert category_of("a") == category_of("one") == "ORDERS"
