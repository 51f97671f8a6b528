"""Finds the people of each account in unlabelled history. docs/finding-people.md describes the method."""

from batch_trainer.people.finding import Found, find_people
from batch_trainer.people.histories import Background, Histories, background

__all__ = ["Background", "Found", "Histories", "background", "find_people"]
