"""The embedder of a run: cached, and on a cluster if one is named."""

from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

from relevo.client import Limits
from relevo.display import Display
from relevo.kv import KeyValueStore
from relevo.local_models.workers import workers
from relevo.project import Project
from relevo.runs.store import cache_folder
from relevo_graders import CheckError, Embedder
from relevo_graders.embedder import DEFAULT_MODEL, embed_batch
from relevo_proxy.errors import UserError


def open_embedder(
    project: Project, limits: Limits, display: Display, resources: ExitStack
) -> Embedder:
    model = limits.embedding_model or DEFAULT_MODEL
    executor = resources.enter_context(workers(limits.cluster))
    if limits.cluster:
        _try_cluster(executor, model)
    elif not Path(model).exists():
        _announce_download(model, display)
    return Embedder(executor, KeyValueStore(cache_folder(project, "embeddings")), model)


def _try_cluster(executor: Executor, model: str) -> None:
    try:
        executor.submit(embed_batch, model, ["ready"]).result()
    except CheckError as error:
        raise UserError(f"On the cluster: {error}") from None
    except Exception as error:  # A worker can fail in any way, and sends its own exception back.
        raise UserError(
            f"The cluster could not compute an embedding ({type(error).__name__}). Install the "
            "same version of Relevo on its scheduler and workers, and see their logs."
        ) from None


def _announce_download(model: str, display: Display) -> None:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, "config.json")
    except ValueError:
        raise UserError(f"{model!r} is no folder, and no model's name. Correct it.") from None
    if not cached:
        size = " (480 MB)" if model == DEFAULT_MODEL else ""
        display.say(
            f"The cosine checks need {model}{size}, which will be downloaded from huggingface.co. "
            "--no-embeddings leaves them out."
        )
