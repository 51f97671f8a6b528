"""How well people are told apart in shared accounts: SHE-UI's experiments, and a live test."""
