"""Builds snapshots from history: graph, vectors, topics, people, recommender."""

from typing import TYPE_CHECKING

from batch_trainer.settings import TrainSettings
from whoplays.lazy import on_first_use

__all__ = ["TrainSettings", "train"]

if TYPE_CHECKING:
    from batch_trainer.pipeline import train
else:
    __getattr__ = on_first_use({"train": "batch_trainer.pipeline"})
