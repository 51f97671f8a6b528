"""Shows the demo's assignments: a table that updates in a terminal, and a line for each play elsewhere."""

import re
from typing import Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from whoplays.messages import Assignment
from whoplays.reports import describe_items
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts

COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a title must not be able to command the terminal


class Board:
    def __init__(self, snapshot: Snapshot, console: Console) -> None:
        self._snapshot, self._console = snapshot, console
        self._live = Live(Text("Starting the worker..."), console=console, auto_refresh=False)
        self._rows: dict[str, list[Text]] = {}
        self._offered: dict[str, list[str]] = {}
        self._answered = self._handovers = 0

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        self._console.print(f"Answered {self._answered:,} plays, with {self._handovers:,} handovers.")

    def show(self, assignments: list[Assignment]) -> None:
        for assignment in assignments:
            self._answered, self._handovers = self._answered + 1, self._handovers + (assignment.split == "handover")
            row = self._rows[assignment.account_id] = self._row(assignment)
            if not self._console.is_terminal:
                self._console.print("{}: {} {} plays {}; recommended: {}".format(*row))
        if assignments and self._console.is_terminal:
            names = ("Account", "Listening", "How sure", "Playing", "Recommended for them")
            table = Table(
                *(
                    Column(name, no_wrap=True, ratio=ratio, width=width)
                    for name, ratio, width in zip(names, (0, 0, 0, 1, 1), (11, 18, 10, None, None))
                ),
                box=box.SIMPLE_HEAD,
                expand=True,
                caption=f"{self._answered:,} plays, {self._handovers:,} handovers. Ctrl-C ends the demo.",
            )
            for account in sorted(self._rows, key=lambda name: (len(name), name)):
                table.add_row(*self._rows[account])
            self._live.update(table, refresh=True)

    def _row(self, assignment: Assignment) -> list[Text]:
        standing = assignment.recommendations or self._offered.get(assignment.account_id, [])
        offered = self._offered[assignment.account_id] = [item for item in standing if item != assignment.item_id]
        person, bars = assignment.person_id, round(5 * assignment.confidence)
        who = (
            Text(f"{person} of {assignment.people}", f"bold {COLOURS[int(person[1:]) % len(COLOURS)]}")
            if person
            else Text("a guest")
        )
        if assignment.split == "handover":
            who.append(" took over")
        sure = (
            f"{'█' * bars:░<5} {assignment.confidence:.0%}"
            if self._console.is_terminal
            else f"({assignment.confidence:.0%} sure)"
        )
        texts = (
            assignment.account_id,
            sure,
            self._name(assignment.item_id),
            self._name(offered[0]) if offered else "",
        )
        account, *rest = (Text(_CONTROL.sub(" ", text)) for text in texts)
        return [account, who, *rest]

    def _name(self, item_id: str) -> str:
        rows = self._snapshot.items.lookup.rows(Texts.of([item_id]))
        _, title, group = describe_items(self._snapshot, rows).row(0) if rows[0] >= 0 else (None, None, None)
        return f"{title or item_id} ({group})" if group else title or item_id
