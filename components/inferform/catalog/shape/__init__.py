"""What decides a model's memory and its splits, read from its config.json."""

from inferform.catalog.shape.config import shape_from_config
from inferform.catalog.shape.model import ModelShape, Quantization

__all__ = ["ModelShape", "Quantization", "shape_from_config"]
