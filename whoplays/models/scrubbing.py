"""Cuts erased accounts out of kept snapshots. Dropping those snapshots instead would leave nothing to roll back to."""

import secrets
from dataclasses import replace

import msgspec
import numpy as np

from whoplays.compiled import Array
from whoplays.keys import Lookup
from whoplays.models import ModelFolder
from whoplays.models.index import Entry, Index
from whoplays.ragged import starts_from
from whoplays.snapshot import BadSnapshot, Snapshot
from whoplays.snapshot.parts import Accounts, Former, Past, People, Tallies


def scrub(models: ModelFolder) -> list[str]:
    """Replace each kept snapshot that holds an erased account by a copy under a new version. Returns those replaced."""
    erased, replaced = models.erased(), []
    for version in models.versions():
        seen = models.index.read()
        entry = next((entry for entry in seen.content.kept if entry.version == version), None)
        if entry is None or entry.erasures >= len(erased):
            continue
        try:
            snapshot = models.load(version)
        except BadSnapshot:
            if version != seen.content.current:  # it cannot be mended, and may hold the account
                models.commit(seen, _replacing(seen.content, entry, None), [])
            continue
        keys = erased.since(entry.erasures)
        staying, former = (~np.isin(held, keys) for held in (snapshot.accounts.lookup.keys, snapshot.former.keys))
        heir, copies = msgspec.structs.replace(entry, erasures=len(erased)), []
        if not (staying.all() and former.all()):
            heir = msgspec.structs.replace(heir, version=f"{version.split('-e_')[0]}-e_{secrets.token_hex(3)}")
            manifest = {**snapshot.manifest, "version": heir.version}
            others = Former(*(column[former] for column in snapshot.former))
            copies = [replace(with_accounts(snapshot, staying), manifest=manifest, former=others)]
            replaced.append(version)
        models.commit(seen, _replacing(seen.content, entry, heir), copies)
    return replaced


def _replacing(index: Index, entry: Entry, heir: Entry | None) -> Index:
    kept = tuple(filter(None, (heir if other == entry else other for other in index.kept)))
    return Index(heir.version if heir and index.current == entry.version else index.current, kept, index.held_until)


def with_accounts(snapshot: Snapshot, staying: Array) -> Snapshot:
    """A copy that has only the accounts for which `staying` is true, and answers for them as the original does."""
    accounts, people = snapshot.accounts, snapshot.people
    people_starts, persons = _cut(accounts.people_starts, staying)
    play_starts, plays = _cut(accounts.play_starts, staying)
    tally_starts, tallied = _cut(accounts.tally_starts, staying)
    exemplar_starts, exemplars = _cut(people.exemplar_starts, persons)
    list_starts, listed = _cut(people.list_starts, persons)
    names = snapshot.names.accounts.take(np.flatnonzero(staying))
    return replace(
        snapshot,
        names=snapshot.names._replace(accounts=names),
        accounts=Accounts(
            lookup=Lookup.of(names),
            people_starts=people_starts,
            play_starts=play_starts,
            tally_starts=tally_starts,
            until=accounts.until[staying],
            shared=accounts.shared[staying],
            next_person=accounts.next_person[staying],
        ),
        people=People(
            rows=people.rows[persons],
            habits=people.habits[persons],
            hour_ratios=people.hour_ratios[persons],
            devices=people.devices[persons],
            device_ratios=people.device_ratios[persons],
            exemplar_starts=exemplar_starts,
            exemplars=people.exemplars[exemplars],
            list_starts=list_starts,
            lists=people.lists[listed],
        ),
        tallies=_tallies(snapshot.tallies, tallied, plays, len(snapshot.items.group)),
        past=Past(*(column[plays] for column in snapshot.past)),
    )


def _cut(starts: Array, staying: Array) -> tuple[Array, Array]:
    """The starts of the rows that stay, and which values stay with them."""
    lengths = np.diff(starts)
    return starts_from(lengths[staying]).astype(starts.dtype), np.repeat(staying, lengths)


def _tallies(tallies: Tallies, tallied: Array, plays: Array, items: int) -> Tallies:
    """A slot's place depends only on its account's range, so the tables move whole, and only pointers change."""
    placed = plays[tallies.positions]
    new_tally, new_play, new_position = (np.cumsum(mask, dtype=np.int32) - 1 for mask in (tallied, plays, placed))
    rows, slots = tallies.rows[tallied], tallies.slots[np.repeat(tallied, 2)]
    first, of_item = rows["first"], rows["key"] < items
    first[of_item], first[~of_item] = new_position[first[of_item]], new_tally[first[~of_item]]
    slots[slots >= 0] = new_tally[slots[slots >= 0]]
    return Tallies(rows, slots, new_play[tallies.positions[placed]])
