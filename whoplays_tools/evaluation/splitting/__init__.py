"""How well two joined streams are taken apart: the thesis's experiments, and a fairer test."""
