import subprocess

import pytest

from relevo.project import Project
from relevo_proxy.errors import UserError
from support.manual import BLOCK, ROOT

((_, _, EXAMPLE), *_) = BLOCK.findall((ROOT / "docs" / "configuration.md").read_text())


def test_the_manuals_example_is_found_upwards_as_windows_saves_it(tmp_path):
    (tmp_path / "replay.toml").write_text(EXAMPLE, "utf-8-sig", newline="\r\n")
    (tmp_path / "a" / "b").mkdir(parents=True)
    project = Project.find(tmp_path / "a" / "b")
    assert project.root == tmp_path
    assert {"local", "openai"} <= project.providers.keys()
    assert project.config.prices["local:small"].cache_read == 0.01


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[providers.a]\nulr = "http://x"', "providers.a.*`ulr`.*`url`"),
        ('[providers.a]\nurl = "x.test"', "must start with https://"),
        ('[providers.a]\nurl = "http://[x"', "must start with https://"),
        ('[providers.a]\nurl = "http://x:port"', "must start with https://"),
        ('[providers.a]\nurl = "http://x"\ndialect = "openai"', "openai-chat"),
        ('[providers.a]\nurl = "http://x"\nkey_env = "sk-secret-123"', "name of a variable"),
        ('[providers."a:b"]\nurl = "http://x"', "letters, digits"),
        ('[prices."a:b"]\ninput = -1\noutput = 1', "prices.a:b.*input"),
        ("[record]\nkeep_day = 3", "`keep_days`"),
        ("evals = ", "line 1|end of document"),
    ],
)
def test_mistakes_name_the_file_and_field(tmp_path, text, message):
    (tmp_path / "replay.toml").write_text(text)
    with pytest.raises(UserError, match=f"replay.toml.*(?:{message})") as refusal:
        Project.find(tmp_path)
    assert "sk-secret" not in str(refusal.value)


def test_local_state_stays_out_of_git(project):
    subprocess.run(["git", "init", "-q"], check=True)
    (project.state_folder("runs") / "run").touch()
    assert subprocess.check_output(["git", "status", "-s"], text=True) == "?? replay.toml\n"
