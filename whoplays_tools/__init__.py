"""The command line, the demo, the evaluation and the dashboard."""
