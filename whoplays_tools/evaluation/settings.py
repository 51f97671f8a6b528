"""What an evaluation can be told. Light to import, since the command line builds its options from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from batch_trainer.settings import TrainSettings
from whoplays.errors import WhoplaysError
from whoplays.settings import Settings, setting

HOUSEHOLD_PROTOCOLS = ("live", "known-count", "unknown-count")
QUICK_HOUSEHOLD_METHODS = (
    *("default", "one-person", "paper", "kmeans", "affinity-propagation"),
    *("aurec", "popularity", "sequential-rules", "v-sknn"),
)
HOUSEHOLD_METHODS = (*QUICK_HOUSEHOLD_METHODS, "subspace", "word2vec", "deepwalk", "line", "bpr", "mmmf", "climf")
SPLITTING_PROTOCOLS = ("thesis", "thesis-shuffled", "fair")
QUICK_SPLITTING_METHODS = ("default", "cutoff", "middle")
SPLITTING_METHODS = (*QUICK_SPLITTING_METHODS, "als")
LIBRARIES = {"bpr": "implicit", "als": "implicit"}


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    seeds: int = setting(3, "Repeat with this many seeds, from 0. An interval takes two or more.", 1, 1000)
    full: bool = setting(False, "Add the slow baselines and the sweeps.")
    max_plays: int = setting(3_000_000, "Sample whole accounts from a log with more plays than this.", 1000)
    timeout: float = setting(
        TrainSettings.timeout, "As for train: seconds without a play that end a session.", 1, 86400
    )
    group_by: str | None = setting(None, "As for train: the catalog column that says most about taste.")

    def training(self, seed: int = 0) -> TrainSettings:
        return TrainSettings(seed=seed, timeout=self.timeout, group_by=self.group_by)

    def methods(self, asked: Sequence[str], quick: Sequence[str], every: Sequence[str]) -> list[str]:
        """Those to run. A missing library stops the run here, before any work."""
        chosen = [name for name in every if name in (asked or (every if self.full else quick))]
        if lacking := [name for name in chosen if name in LIBRARIES and not find_spec(LIBRARIES[name])]:
            raise WhoplaysError(
                f"{' and '.join(lacking)} cannot run without the evaluate extra: pip install 'whoplays[evaluate]'"
            )
        return chosen


@dataclass(frozen=True)
class HouseholdSettings(EvaluateSettings):
    light: bool = setting(False, "live: keep only the last 40 sessions of each person who is merged.")
    random_halves: bool = setting(False, "The paper's protocol: draw the past half at random, not the earlier one.")


@dataclass(frozen=True)
class SplittingSettings(EvaluateSettings):
    tsne: bool = setting(False, "As for train: find topics in a t-SNE map. It changes the cutoff's units.")
