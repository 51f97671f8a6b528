"""The household report's tables and plots."""

from functools import partial

from markupsafe import Markup

from whoplays_tools.evaluation import plots
from whoplays_tools.evaluation.households.live import LIVE
from whoplays_tools.evaluation.households.run import Evaluation
from whoplays_tools.evaluation.households.scores import PRECISION_AT
from whoplays_tools.evaluation.households.sessions import KNOWN, SWEEPS, UNKNOWN
from whoplays_tools.evaluation.households.verdict import verdict
from whoplays_tools.evaluation.page import Report, Section, data_section, figures_plot, figures_table
from whoplays_tools.evaluation.results import Results

SESSION_METRICS = [f"{half}_{metric}" for half in ("past", "new") for metric in ("nmi", "macro_f", "micro_f")]
COUNT_METRICS = ["count_mae", "count_rmse", "singles_split", "shared_found"]


def household_report(evaluation: Evaluation) -> Report:
    results = evaluation.results
    sections = [*_live(results), *_sessions(results), _sweeps(results), data_section(evaluation.data)]
    return Report("whoplays: telling people apart", verdict(evaluation), sections, evaluation.notes)


def _live(results: Results) -> list[Section]:
    table, plot = partial(figures_table, results), partial(figures_plot, results)
    named = ["accuracy_at_1", "accuracy_at_5", "accuracy_all_plays", "nmi_at_5", "calibration_error"]
    people = Section(
        "Play by play",
        "The live protocol trains on the first three quarters of each account and answers the rest as a worker does. "
        "one-person is whoplays told that every account is one person. Lower is better for the count's errors, "
        "singles_split and calibration_error.",
        [
            table("Who is playing", LIVE, named),
            table("The history's people", LIVE, ["past_nmi", *COUNT_METRICS]),
            table("Changes of person with no pause", LIVE, ["handover_recall", "handover_precision", "handover_f1"]),
        ],
        [
            plot("The right person after five plays", LIVE, "accuracy_at_5"),
            plot("NMI of the history", LIVE, "past_nmi"),
        ],
    )
    lists = Section(
        "What knowing the person adds to the lists",
        "The list at a session's fifth play, against the rest of the session. Discovery counts only items that the "
        "person had never played, which is what --only-new offers. housemates_items is the share of a list that only "
        "others in the account have played; lower is better.",
        [
            table("With repeats", LIVE, ["precision_at_1", "precision_at_20", "mrr_at_20", "housemates_items"]),
            table("Discovery", LIVE, ["discovery_precision_at_20", "discovery_mrr_at_20"]),
        ],
        [plot("Housemates' items", LIVE, "housemates_items"), plot("Discovery MRR", LIVE, "discovery_mrr_at_20")],
    )
    return [people, lists]


def _sessions(results: Results) -> list[Section]:
    table, plot = partial(figures_table, results), partial(figures_plot, results)
    people = Section(
        "The paper's protocol",
        "Rare items and short sessions are dropped. Half of each person's sessions are the past; a new one is "
        "labelled from its first five plays. NMI and F-scores are means over the shared accounts.",
        [
            table("Told the number of people", KNOWN, SESSION_METRICS),
            table("Not told", UNKNOWN, SESSION_METRICS),
            table("The number of people", UNKNOWN, COUNT_METRICS),
        ],
        [
            plot("Past NMI, count known", KNOWN, "past_nmi"),
            plot("Past NMI, count unknown", UNKNOWN, "past_nmi"),
            _across(results, "The count's error", "people in the account", "count_mae_of_{}", tuple(range(1, 9))),
        ],
    )
    lists = Section(
        "Recommendations",
        "A list of 100 from a new session's first five plays, against the rest of it, with the count unknown. "
        "Every recommender learns from the past half alone.",
        [table("", UNKNOWN, ["mrr", "map", *(f"precision_at_{k}" for k in (1, 5, 10, 20))])],
        [plot("MRR", UNKNOWN, "mrr"), _across(results, "Precision at k", "k", "precision_at_{}", PRECISION_AT)],
    )
    return [people, lists]


def _across(results: Results, title: str, axis: str, metric: str, values: tuple[int, ...]) -> Markup:
    methods = dict.fromkeys(name for value in values for name in results.methods(UNKNOWN, metric.format(value)))
    methods.pop("affinity-propagation", None)  # its count is off by dozens, which would flatten the others
    series = {
        name: {str(value): figure for value in values if (figure := results.get(UNKNOWN, name, metric.format(value)))}
        for name in methods
    }
    return plots.lines(title, axis, series)


def _sweeps(results: Results) -> Section:
    drawn = []
    for setting in SWEEPS:
        series = {
            f"{half} NMI, {protocol}": results.sweep(protocol, "paper", setting, f"{half}_nmi")
            for protocol in (KNOWN, UNKNOWN)
            for half in ("past", "new")
        }
        drawn.append(plots.lines(f"The paper's method by {setting}", setting, series))
    series = {
        f"{method}, {protocol}": results.sweep(protocol, method, "rho", "new_nmi")
        for method in ("default", "paper")
        for protocol in (KNOWN, UNKNOWN)
    }
    drawn.append(plots.lines("NMI of new sessions by the plays seen", "rho", series))
    series = {metric: results.sweep(UNKNOWN, "aurec", "alpha", metric) for metric in ("mrr", "map", "precision_at_1")}
    drawn.append(plots.lines("AURec by the person's weight", "alpha", series))
    return Section("Sweeps", "One setting varies at a time.", plots=drawn)
