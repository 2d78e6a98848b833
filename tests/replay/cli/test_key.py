from relevo_proxy.keys import key_path, load_key
from support.recording import KEY


def test_a_key_is_made_exported_and_imported_elsewhere(replay, tmp_path, monkeypatch):
    public = replay("key").stdout.strip()
    assert public == str(load_key().public)
    backup = tmp_path / "backup.key"
    replay("key", "export", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "exists" in replay("key", "export", backup, status=2).stderr

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "elsewhere"))
    for _ in range(2):
        replay("key", "import", backup)
    assert str(load_key().public) == public


def test_importing_never_destroys_another_key(replay):
    first = load_key(create=True)
    assert "--replace" in replay("key", "import", stdin=KEY.export(), status=2).stderr
    assert load_key() == first
    replay("key", "import", "--replace", stdin=KEY.export())
    assert replay("key", "export").stdout.strip() == KEY.export()
    (aside,) = key_path().parent.glob("*.old")
    assert aside.read_text().strip() == first.export()
