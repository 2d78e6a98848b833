"""Saying what will be downloaded, before it is."""

from pathlib import Path

from relevo.engine.options import Display, Limits
from relevo_graders.embedder import DEFAULT_MODEL


def announce_embedding_model(model: str, limits: Limits, display: Display) -> None:
    from huggingface_hub import try_to_load_from_cache

    if limits.cluster or Path(model).exists():
        return
    try:
        cached = try_to_load_from_cache(model, "config.json")
    except ValueError:
        return  # Loading it will say that the name is wrong.
    if not cached:
        size = " (480 MB)" if model == DEFAULT_MODEL else ""
        display.say(
            f"The cosine checks need {model}{size}, which is downloaded from huggingface.co once. "
            "--no-embeddings leaves them out."
        )
