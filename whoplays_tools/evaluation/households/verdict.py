"""What the household figures come to, in plain words."""

from collections.abc import Iterator

from whoplays_tools.evaluation.households.live import LIVE
from whoplays_tools.evaluation.households.run import Evaluation
from whoplays_tools.evaluation.households.sessions import KNOWN, UNKNOWN
from whoplays_tools.evaluation.page import TOO_LITTLE, comparison
from whoplays_tools.evaluation.results import Results

FEWEST_SHARED, FEWEST_SESSIONS = 10, 100
ACCURACY = {LIVE: "accuracy_at_5", UNKNOWN: "new_micro_f", KNOWN: "new_micro_f"}
WELL, PARTLY = 0.7, 0.35  # NMI


def verdict(evaluation: Evaluation) -> list[str]:
    if not evaluation.data:
        return [TOO_LITTLE, "No protocol could run; the reasons follow."]
    results = evaluation.results
    enough = [
        protocol
        for protocol, data in evaluation.data.items()
        if data["shared accounts"] >= FEWEST_SHARED and data["long new sessions"] >= FEWEST_SESSIONS
    ]
    if not enough:
        data = max(evaluation.data.values(), key=lambda data: data["shared accounts"])
        return [
            TOO_LITTLE,
            f"Shared accounts: {data['shared accounts']}. Long sessions to score: {data['long new sessions']}. "
            f"A verdict takes {FEWEST_SHARED} and {FEWEST_SESSIONS}, so the figures below are anecdotes.",
        ]
    basis = (
        f"The truth is the log's own {evaluation.truth} column."
        if evaluation.truth
        else "The households are strangers from this log, merged. Real housemates may be more alike, and so harder."
    )
    for method in ("default", "paper"):
        for protocol in (name for name in ACCURACY if name in enough):
            if nmi := results.get(protocol, method, "past_nmi"):
                grade = "well" if nmi.mean >= WELL else "only in part" if nmi.mean >= PARTLY else "poorly"
                gain = results.lead(protocol, method, "one-person", ACCURACY[protocol])
                if gain and gain.mean <= 0:  # it is no use to sort the past well if new sessions are named no better
                    grade = "poorly"
                subject = "whoplays" if method == "default" else "The paper's method"
                told = ", when told how many they are" if protocol == KNOWN else ""
                found = [*_people(results, protocol, method), *_lists(results, enough)]
                return [f"{subject} tells people apart {grade} on this data{told}.", *found, basis]
    return ["Only rivals were run, so there is no verdict on whoplays.", basis]


def _people(results: Results, protocol: str, method: str) -> Iterator[str]:
    if right := results.get(protocol, method, ACCURACY[protocol]):
        alone = results.get(protocol, "one-person", ACCURACY[protocol])
        yield (
            f"Five plays into a session of a shared account, it names the right person {right.mean:.0%} of the time"
            + (f", against {alone.mean:.0%} for taking the account as one person." if alone else ".")
        )
    if nmi := results.get(protocol, method, "past_nmi"):
        yield f"Its labels for past sessions have an NMI of {nmi.mean:.2f}, where 0 is no help and 1 is perfect."
    if count := results.get(protocol, method, "count_mae"):
        split = results.get(protocol, method, "singles_split")
        yield f"Its count of people is off by {count.mean:.2f} on average." + (
            f" It takes {split.mean:.0%} of one-person accounts for shared." if split else ""
        )


def _lists(results: Results, protocols: list[str]) -> Iterator[str]:
    mrr = {name: results.get(UNKNOWN, name, "mrr") for name in results.methods(UNKNOWN, "mrr")}
    means = {name: figure.mean for name, figure in mrr.items() if figure}
    if UNKNOWN in protocols and (ours := means.pop("default", None)) is not None and means:
        rival = max(means, key=means.__getitem__)
        if lead := results.lead(UNKNOWN, "default", rival, "mrr"):
            yield (
                f"Its recommendations (MRR {ours:.3f}) are {comparison(lead, 'better than', 'worse than')} "
                f"those of the best rival, {rival} ({means[rival]:.3f})."
            )
    crossed = [results.get(LIVE, method, "housemates_items") for method in ("default", "one-person")]
    lead = results.lead(LIVE, "default", "one-person", "mrr_at_20")
    if LIVE in protocols and lead and crossed[0] and crossed[1]:
        yield (
            f"Knowing the person changes MRR by {lead.mean:+.3f}, and the share of a list that only housemates "
            f"have played from {crossed[1].mean:.1%} to {crossed[0].mean:.1%}."
        )
