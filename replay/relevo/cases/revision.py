"""Files as they were at a git revision."""

import subprocess
from pathlib import Path

from relevo_proxy.errors import UserError


class Revision:
    def __init__(self, root: Path, name: str) -> None:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if commit is None:
            raise UserError(
                f"git knows no revision {name!r} in {root}. Check the name; in CI, fetch the "
                "history first (fetch-depth: 0)."
            )
        self._commit = commit.decode().strip()
        self._top = Path((_git(root, "rev-parse", "--show-toplevel") or b"").decode().strip())

    def read(self, path: Path) -> bytes | None:
        """None for a file that the revision lacks, such as one added since or kept elsewhere."""
        if not (path := path.resolve()).is_relative_to(self._top):
            return None
        inside = path.relative_to(self._top).as_posix()
        return _git(self._top, "cat-file", "blob", f"{self._commit}:{inside}")


def _git(folder: Path, *arguments: str) -> bytes | None:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    return None if done.returncode else done.stdout
