"""The report: one HTML file that needs nothing else."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from markupsafe import Markup

from whoplays_tools.evaluation import plots
from whoplays_tools.evaluation.results import Figure, Results

TOO_LITTLE = "There is too little data to judge."


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Section:
    """It is left out unless one of its tables has rows or one of its plots is drawn."""

    title: str
    text: str
    tables: Sequence[Table] = ()
    plots: Sequence[Markup] = ()


@dataclass(frozen=True)
class Report:
    title: str
    verdict: Sequence[str]  # a headline, and then the findings
    sections: Sequence[Section]
    notes: Sequence[str] = field(default_factory=list)

    def write(self, path: Path, source: str, seeds: int) -> None:
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
        templates.tests["figure"] = lambda cell: isinstance(cell, Figure)
        templates.tests["finite"] = math.isfinite
        shown = [part for part in self.sections if any(table.rows for table in part.tables) or any(part.plots)]
        page = templates.get_template("report.html").render(report=self, sections=shown, source=source, seeds=seeds)
        path.write_text(page, encoding="utf-8", errors="replace")


def figures_table(results: Results, caption: str, protocol: str, metrics: Sequence[str]) -> Table:
    """A row for each method that has any of the metrics, and a column for each metric that any method has."""
    metrics = [metric for metric in metrics if results.methods(protocol, metric)]
    methods = dict.fromkeys(method for metric in metrics for method in results.methods(protocol, metric))
    rows = [[method, *(results.get(protocol, method, metric) for metric in metrics)] for method in methods]
    return Table(caption, ["method", *metrics], rows)


def figures_plot(results: Results, title: str, protocol: str, metric: str) -> Markup:
    figures = {method: results.get(protocol, method, metric) for method in results.methods(protocol, metric)}
    return plots.bars(title, {method: figure for method, figure in figures.items() if figure})


def data_section(data: Mapping[str, Mapping[str, int]]) -> Section:
    header = ["protocol", *next(iter(data.values()), ())]
    rows = [[protocol, *(f"{count:,}" for count in counts.values())] for protocol, counts in data.items()]
    return Section("The data", "What each protocol ran on, with the last seed.", [Table("", header, rows)])


def comparison(lead: Figure, better: str, worse: str) -> str:
    """The words for a difference, or for one that the seeds do not settle."""
    if lead.mean == 0 or abs(lead.mean) <= lead.margin:
        return "not clearly different from"
    return better if lead.mean > 0 else worse
