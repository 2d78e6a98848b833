"""An anonymizer wired to a project: its key, settings, scan cache and workers."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from relevo.anonymize.anonymizer import Anonymized, Anonymizer, Document
from relevo.anonymize.models.loading import tag_batch
from relevo.anonymize.models.scanner import Scanner
from relevo.anonymize.reported import missed_values
from relevo.anonymize.scan_cache import Scans
from relevo.console import say
from relevo.local_models.workers import workers
from relevo.project import CONFIG_NAME, Project
from relevo_proxy.keys import load_key

__all__ = [
    "Anonymized",
    "Anonymizer",
    "Document",
    "keyed_anonymizer",
    "open_anonymizer",
    "open_models",
    "purge_caches",
]

_MOST_THREADS = 4
"""Each batch that is running holds about half a gigabyte."""

RULES_ONLY_NOTICE = (
    "Rules only: on our labelled texts this leaves about 1 personal value in 8, against 1 in 60 "
    "with the models. On text of another style it was 1 in 7. Read the result "
    "before you share it."
)


def keyed_anonymizer(
    project: Project, models: Scanner | None = None, missed: Mapping[str, str] = {}
) -> Anonymizer:
    secret = load_key(create=True).derive("surrogates")
    return Anonymizer(secret, project.config.privacy, models, missed)


@contextmanager
def open_anonymizer(
    project: Project, *, rules_only: bool = False, cluster: str | None = None
) -> Iterator[Anonymizer]:
    """It also replaces every value reported as missed. The models load when first needed."""
    missed = missed_values(project)
    key = load_key(create=True)
    if rules_only:
        say(RULES_ONLY_NOTICE)
        yield keyed_anonymizer(project, None, missed)
        return
    # Anonymizing a file in some other folder leaves nothing behind there.
    in_project = project.state.exists() or (project.root / CONFIG_NAME).exists()
    scans = Scans(project.state_folder("scans"), key.derive("scans")) if in_project else None
    with open_models(cluster, scans) as models:
        yield keyed_anonymizer(project, models, missed)


@contextmanager
def open_models(cluster: str | None = None, scans: Scans | None = None) -> Iterator[Scanner]:
    with workers(cluster, threads=min(os.cpu_count() or 1, _MOST_THREADS)) as executor:
        yield Scanner(tag_batch, executor, scans)


def purge_caches(project: Project) -> None:
    """Remove all that the anonymizer has kept of any text."""
    if (project.state / "scans").exists():
        shutil.rmtree(project.state / "scans")
