"""Loads the classifier that a scoring setting names."""

import torch

from gpu.models.classifier import Classifier
from seatrial.errors import SeatrialError, describe


def load_classifier(name: str, setting: str) -> Classifier:
    try:
        return Classifier(name, "cuda" if torch.cuda.is_available() else "cpu")
    except (OSError, ValueError) as error:
        cause = describe(error).splitlines()[0][:200]
        raise SeatrialError(f"Cannot load {name}. Set {setting} to a Hub repo or a model's folder. {cause}") from None
