"""Builds snapshots from history: graph, vectors, topics, people, recommender."""
