"""Both papers' experiments, on any log."""
