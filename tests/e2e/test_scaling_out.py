import json
import shutil
from contextlib import ExitStack

import openai
import pytest

from relevo.cases import load_suites
from relevo.local_models.workers import workers
from relevo_proxy.errors import UserError
from support.processes import free_port, listening, replay_record, serving
from support.provider import serve


def test_raw_text_leaves_this_machine_only_over_tls():
    with pytest.raises(UserError, match="tls://"), workers("tcp://scheduler.invalid:8786"):
        pass


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp;
  fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  upstream relevo {{ server {}; server {}; }}
  server {{
    listen 127.0.0.1:{};
    location / {{ proxy_pass http://relevo; proxy_http_version 1.1; proxy_buffering off; }}
  }}
}}
"""


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_two_replicas_behind_nginx_are_one_store(project, replay, tmp_path):
    public = replay("key").stdout.strip()
    port = free_port()
    said = [
        "Hi, I am Marta Olmedo. Where is order 48213?",
        "And when does it come?",
        "Thanks.",
        "Bye.",
    ]
    with serve(lambda call: f"About this: {call.question}") as provider, ExitStack() as stack:
        replicas = []
        for name in ("a", "b"):
            (tmp_path / name).mkdir()
            (tmp_path / name / "replay.toml").write_text(provider.table())
            _, url = stack.enter_context(replay_record("--public-key", public, cwd=tmp_path / name))
            replicas.append(url.removeprefix("http://"))
        (tmp_path / "nginx.conf").write_text(NGINX.format(*replicas, port))
        nginx = ["nginx", "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"]
        stack.enter_context(serving(nginx, lambda: listening(port)))

        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/local/v1", api_key="none")
        messages = []
        for text in said:
            messages.append({"role": "user", "content": text})
            reply = client.chat.completions.create(model="m", messages=messages)
            messages.append({"role": "assistant", "content": reply.choices[0].message.content})

    for stores, calls in ((["../a"], 2), (["../a", "../b"], 4)):
        folders = json.dumps([f"{store}/.relevo/store" for store in stores])
        (project.root / "replay.toml").write_text(f"stores = {folders}\n")
        assert len(replay("traffic", "--each", "--json").stdout.splitlines()) == calls
    replay("harvest", "--all", "--rules-only")
    cases = load_suites(project)[0].cases
    assert (len(cases), len({case.conversation for case in cases})) == (4, 1)
    (opening,) = {case.request.body["messages"][0]["content"] for case in cases}
    assert "48213" not in opening
