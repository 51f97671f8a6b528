"""Tells who is listening on a shared streaming account."""
