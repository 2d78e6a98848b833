"""The small record that each run leaves for git."""

from relevo.history.predict import Prediction, prediction
from relevo.history.store import save

__all__ = ["Prediction", "prediction", "save"]
