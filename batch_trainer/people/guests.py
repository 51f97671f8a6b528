"""What tells a guest's session from one in which a person tries something new."""

import numpy as np

from batch_trainer.people.account import Account
from batch_trainer.people.circumstances import SLOTS
from whoplays.compiled import Array

ESTABLISHED = 3  # other sessions with a mark; a guest's own few visits do not reach it


def guest_features(account: Account, label: Array) -> Array:
    """For each session: how familiar its groups, items and device are, and how familiar its person's usually are."""
    links, firsts, lengths = account.links, account.session_starts[:-1], np.diff(account.session_starts)
    others = np.append(links.end - links.first - 1, 0)[links.mention]
    sums = np.add.reduceat(
        np.column_stack([account.moves, others > 0, others >= ESTABLISHED]), firsts, dtype=np.float32
    )
    familiar = sums[:, 1:] / lengths[:, None]
    # Long sessions set the standard, since a short one is often wholly new by chance.
    standard = np.minimum(sums[:, 0], 5)
    observed = np.column_stack([familiar, familiar[:, 2] < 0.1])
    mine = (label[firsts, None] == np.arange(label.max() + 1)) * standard[:, None]
    theirs = (mine.T @ observed / (mine.sum(0)[:, None] + 1e-9))[label[firsts]]
    everyones = np.tile(standard @ observed / standard.sum(), (len(firsts), 1))
    device = account.circumstances.slots[:, 2]
    uses = np.bincount(device, minlength=SLOTS)[device]
    counts = np.column_stack([lengths, sums[:, 0], np.full(len(firsts), len(firsts)), np.minimum(uses, 8)])
    surprise = 1 + sums[:, :1] * (1 - familiar[:, 2:]) ** 3 * -np.log(1 - 0.99 * everyones[:, 2:4])
    return np.log(np.column_stack([counts, familiar + 0.05, theirs + 0.01, everyones + 0.01, surprise]))
