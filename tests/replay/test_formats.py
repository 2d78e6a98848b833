import os
import stat

import pytest

from relevo.formats import read_text, write_atomic
from relevo_proxy.errors import UserError


def test_writing_follows_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "target.md", tmp_path / "link.md"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomic(link, "new")
    assert link.is_symlink() and target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.md", "target.md"]


def test_a_pipe_is_written_in_place(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomic(pipe, "report")
    assert os.read(reader, 100) == b"report" and pipe.is_fifo()
    os.close(reader)


def test_a_failed_write_names_the_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError) as caught:
        write_atomic(tmp_path / "file" / "report.md", "text")
    assert caught.value.filename == str(tmp_path / "file" / "report.md")


def test_reading_drops_a_byte_order_mark_and_refuses_what_it_cannot_take(tmp_path):
    path = tmp_path / "prompt.md"
    path.write_text("año", "utf-8-sig")
    assert read_text(path, limit_mb=1) == "año"
    path.write_text("año", "latin-1")
    with pytest.raises(UserError, match=r"prompt\.md is not UTF-8"):
        read_text(path)
    path.write_bytes(b"a" * (2**20 + 1))
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_text(path, limit_mb=1)
