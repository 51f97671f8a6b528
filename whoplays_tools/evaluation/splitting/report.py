"""The splitting report's verdict, tables and plots."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup
from sklearn.manifold import TSNE

from whoplays_tools.evaluation import plots
from whoplays_tools.evaluation.page import (
    TOO_LITTLE,
    Report,
    Section,
    Table,
    comparison,
    data_section,
    figures_plot,
    figures_table,
)
from whoplays_tools.evaluation.results import Results, swept
from whoplays_tools.evaluation.splitting.cutoffs import TopicSpace
from whoplays_tools.evaluation.splitting.run import FAIR, SHUFFLED, THESIS, Evaluation

FEWEST_JOINS, FEWEST_READERS = 100, 20
MAP_ITEMS = 1500
ERRORS = ["mean_error", "error_deviation", "exact"]
PROBES = ["own_prediction", "own_deviation", "other_prediction", "other_deviation", "own_higher"]


def splitting_report(evaluation: Evaluation) -> Report:
    results, space = evaluation.results, evaluation.space
    fair = Section(
        "A change of reader at one moment",
        "The fair protocol joins one reader's last plays before a moment to another's first plays after it, 24 in all. "
        "The error is 0 at the join and 1 at either end, for a method told that there is one join. Not told so, a "
        "method cuts within three plays of joins_found of the joins, and cuts false_cuts of the unjoined streams.",
        [figures_table(results, "", FAIR, [*ERRORS, "joins_found", "false_cuts"])],
        [figures_plot(results, "Mean error (lower is better)", FAIR, "mean_error")],
    )
    thesis = Section(
        "The thesis's protocol",
        "Two readers' whole streams, end to end. In order, the jump from late items back to early ones gives the join "
        "away, so this flatters a method that learns which items go together. als is told both readers, and has "
        "seen a quarter of their plays.",
        [
            figures_table(results, "In order", THESIS, ERRORS),
            figures_table(results, "Each reader's plays shuffled", SHUFFLED, ERRORS),
            figures_table(results, "ALS on a heavy reader's topics: their profile and a stranger's", THESIS, PROBES),
        ],
        [figures_plot(results, f"Mean error, {name}", name, "mean_error") for name in (THESIS, SHUFFLED)],
    )
    sections = [fair, thesis, *([_cutoffs(results, space), _topic_map(space)] if space else [])]
    sections.append(data_section(evaluation.data))
    return Report("whoplays: splitting joined streams", list(_verdict(evaluation)), sections, evaluation.notes)


def _verdict(evaluation: Evaluation) -> Iterator[str]:
    results = evaluation.results
    enough = [
        name
        for name in (FAIR, THESIS, SHUFFLED)
        if (data := evaluation.data.get(name))
        and data["joined streams"] >= FEWEST_JOINS
        and data["readers held back"] >= FEWEST_READERS
    ]
    if not enough:
        yield TOO_LITTLE
        yield f"A verdict takes {FEWEST_JOINS} joins of {FEWEST_READERS} held-back readers. Any figures are anecdotes."
        return
    lead = results.lead(enough[0], "middle", "default", "mean_error")
    yield (
        f"At finding a join, whoplays is {comparison(lead, 'better than', 'worse than')} guessing the middle."
        if lead
        else "There is no verdict without both default and middle."
    )
    for protocol in enough:
        errors = ((name, results.get(protocol, name, "mean_error")) for name in results.methods(protocol, "mean_error"))
        yield f"Mean error on {protocol}: " + ", ".join(f"{name} {it.mean:.3f}" for name, it in errors if it) + "."
    if alarms := _alarms(results, "default"):
        yield f"Not told whether there is a change, it {alarms}."
    if sweep := results.sweep(enough[0], "cutoff", "distance", "mean_error"):
        best = min(sweep, key=lambda cutoff: sweep[cutoff].mean)
        alarms, middle = _alarms(results, f"cutoff:distance={best}"), results.get(enough[0], "middle", "mean_error")
        yield (
            f"For the thesis's rule, use --split distance --cutoff {best} with a model trained on this data."
            + (f" That {alarms}." if alarms else "")
            + (" Even so, it does worse than guessing the middle." if middle and middle < sweep[best] else "")
        )


def _alarms(results: Results, method: str) -> str | None:
    found, false = (results.get(FAIR, method, metric) for metric in ("joins_found", "false_cuts"))
    return found and false and f"finds {found.mean:.0%} of the joins and cuts {false.mean:.0%} of the unjoined streams"


def _cutoffs(results: Results, space: TopicSpace) -> Section:
    names = (THESIS, SHUFFLED, FAIR)
    sweeps = {name: sweep for name in names if (sweep := results.sweep(name, "cutoff", "distance", "mean_error"))}
    cutoffs, columns = list(next(iter(sweeps.values()), ())), [(name, m) for name in sweeps for m in ERRORS[:2]]
    rows = [[at, *(results.get(name, f"cutoff:distance={at}", metric) for name, metric in columns)] for at in cutoffs]
    header = ["cutoff", *(name if metric == ERRORS[0] else "its deviation" for name, metric in columns)]
    drawn = [plots.lines("Mean error by cutoff", "cutoff", sweeps)]
    if THESIS in sweeps:
        drawn += [_heat_map(results, space, cutoffs, metric) for metric in ERRORS[:2]]
    text = "The rule cuts at the first jump between topics that is longer than the cutoff. No cut is an error of 1."
    return Section("Cutoffs", text, [Table("Mean error", header, rows)], drawn)


def _heat_map(results: Results, space: TopicSpace, cutoffs: list[str], metric: str) -> Markup:
    names = [[swept("cutoff", damping=damping, distance=float(at)) for at in cutoffs] for damping in space.by_damping]
    values = np.array([[results.get(THESIS, name, metric) for name in row] for row in names])[:, :, 0]
    rows = [f"{damping} ({len(topics.names)} topics)" for damping, topics in space.by_damping.items()]
    return plots.heat_map(f"{metric} on thesis, by damping and cutoff", rows, cutoffs, values)


def _topic_map(space: TopicSpace) -> Section:
    topics, drawn = space.topics, []
    rows = np.flatnonzero(topics.topic >= 0)
    rows = rows[np.argsort(-space.items.plays[rows], kind="stable")[:MAP_ITEMS]]
    points = space.vectors[rows]
    if len(rows) > 3 and np.ptp(points, axis=0).any():
        if points.shape[1] != 2:
            points = TSNE(perplexity=min(30, (len(rows) - 1) / 3), init="random", random_state=0).fit_transform(points)
        drawn.append(plots.scatter(f"{len(topics.names)} topics", points, topics.topic[rows], topics.names))
    text = "The most played items, coloured by topic: a t-SNE map of their vectors, unless those are already points."
    return Section("The topic map", text, plots=drawn)
