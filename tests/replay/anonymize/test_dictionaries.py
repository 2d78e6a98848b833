from relevo.anonymize import dictionaries


def test_a_damaged_copy_is_made_again_and_then_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load = dictionaries.dictionary.__wrapped__
    english = load("en")
    assert "parcels" in english.inflected and "parcel" in english.lemmas
    assert "arcel" not in english and "\ud800" not in english

    (copy,) = (tmp_path / "relevo" / "dictionaries").iterdir()
    copy.write_bytes(copy.read_bytes()[:1000])
    assert load("en") == english
    monkeypatch.delattr(dictionaries, "_unpack")
    assert load("en") == english
