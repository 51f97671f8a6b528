"""What a training run can be told. Light to import, since the command line builds its options from it."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from whoplays.settings import Settings, setting

_BY_METHOD: dict[str, dict[str, Any]] = {
    "default": {"dimensions": 64, "epochs": 4, "learning_rate": 0.05},
    "paper": {"dimensions": 128, "epochs": 12, "learning_rate": 0.016},
}


def _by_method(name: str, help: str, least: float, most: float) -> Any:
    default, paper = _BY_METHOD["default"][name], _BY_METHOD["paper"][name]
    return setting(None, f"{help}  [default: {default}; paper: {paper}]", least, most)


@dataclass(frozen=True)
class TrainSettings(Settings):
    method: Literal["default", "paper"] = setting("default", "paper: SHE-UI and AURec as published.")
    seed: int = setting(0, "The same seed and plays give the same model.", 0, 2**31 - 1)
    timeout: float = setting(1800.0, "Seconds without a play that end a session.", 0.001, 366 * 86400)
    group_by: str | None = setting(
        None, "The catalog column that says most about taste.  [default: artist, or measured]"
    )

    dimensions: int | None = _by_method("dimensions", "Length of an item vector (d).", 2, 4096)
    epochs: int | None = _by_method("epochs", "Passes of skip-gram over the walks.", 1, 1000)
    learning_rate: float | None = _by_method("learning_rate", "Skip-gram's first step size.", 1e-6, 0.25)
    min_plays: int = setting(10, "An item with fewer plays shares its group's node (paper: is left out).", 1)
    walks: int = setting(10, "Walks from each node (t).", 1, 1000)
    walk_length: int = setting(5, "Steps of a walk (l).", 1, 200)
    window: int = setting(5, "Skip-gram's context, in steps to each side.", 1, 200)
    negatives: int = setting(5, "Negative samples for each context.", 1, 100)

    min_session: int = setting(10, "Paper: sessions with fewer plays are labelled but not clustered.", 1)
    damping: float = setting(0.7, "Affinity propagation's damping, for sessions.", 0.5, 0.999)
    preference: float | None = setting(None, "Its preference; lower finds fewer.  [default: -0.3 - 0.014 a session]")
    max_iterations: int = setting(200, "Its limit of iterations.", 1)
    max_sessions: int = setting(400, "It sees a sample of at most this many sessions of an account.", 2, 20_000)

    alpha: float = setting(0.6, "AURec: the person's weight against the account's.", 0, 1)
    factors: int = setting(64, "AURec: BPR's factors.", 1, 4096)
    bpr_epochs: int = setting(100, "AURec: BPR's passes.", 1)
    bpr_learning_rate: float = setting(0.01, "AURec: BPR's step size.", 1e-6, 1)
    bpr_regularisation: float = setting(0.01, "AURec: BPR's weight decay.", 0, 1)

    tsne: bool = setting(False, "Find topics in a t-SNE map of the vectors, as the thesis does.")
    topic_damping: float = setting(0.8, "Affinity propagation's damping, for topics.", 0.5, 0.999)
    topic_items: int = setting(1000, "Topics are found in a sample of at most this many items.", 2, 20_000)

    def get(self, name: str) -> Any:
        """The value of a setting whose default depends on the method."""
        return _BY_METHOD[self.method][name] if getattr(self, name) is None else getattr(self, name)

    def resolved(self) -> TrainSettings:
        return replace(self, **{name: self.get(name) for name in _BY_METHOD[self.method]})
