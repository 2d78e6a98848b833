"""`replay demo`."""

from pathlib import Path

import click

from relevo.cli.console import say

_INTRODUCTION = """\
A fictional shop asks: can a cheaper model take over our support replies?
Both models are stand-ins on loopback: simple rules, with made-up prices. The rest is real."""
_QUICK = """\
--quick downloads nothing. It leaves out the two models that find personal data, so only rules
anonymize, and the embedding model, so there is no cosine agreement."""


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--quick", is_flag=True, help="Download nothing: no PII models, no embeddings.")
@click.option("--serve", is_flag=True, help="In a demo's folder, start its stand-in models again.")
def command(folder: Path | None, quick: bool, serve: bool) -> None:
    """Record, harvest, replay and report on 40 support tickets, with no API key.

    It all goes into FOLDER (by default a new relevo-demo), which you can explore afterwards.

    \b
    Examples:
      replay demo --quick
      replay demo my-demo
    """
    import asyncio

    from relevo.demo import tour
    from relevo.project import Project

    if serve:
        asyncio.run(tour.serve(Project.find(folder)))
        return
    say(_INTRODUCTION)
    say(_QUICK if quick else _downloads())
    asyncio.run(tour.tour(tour.fresh_folder(folder), quick))


def _downloads() -> str:
    from huggingface_hub import try_to_load_from_cache

    from relevo.privacy.models import MODELS
    from relevo_graders.embedder import DEFAULT_MODEL

    models = [(m.repository, m.revision, m.size) for m in MODELS] + [
        (DEFAULT_MODEL, None, "0.5 GB")
    ]
    missing = [
        f"  {name} ({size})"
        for name, revision, size in models
        if not try_to_load_from_cache(name, "model.safetensors", revision=revision)
    ]
    if not missing:
        return "The three local models that it uses are downloaded already."
    heading = "It will download these from huggingface.co, once (--quick needs none of them):"
    return "\n".join([heading, *missing])
