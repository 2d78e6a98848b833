"""What the cosine checks need from a sentence embedding model. The caller supplies the model."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Embedder(Protocol):
    model: str
    """The model's name."""

    async def vector(self, text: str) -> "NDArray[np.float32]":
        """Embed a text as a vector of length 1. Raise `CheckError` if the model cannot run."""
