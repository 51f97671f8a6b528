"""A local web page over a model and, given a broker, the live stream. Start at `server.dashboard`."""
