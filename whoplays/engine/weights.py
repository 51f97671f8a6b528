"""The weight of each feature of `whoplays.engine.evidence`, by kind of play."""

import numpy as np

EVIDENCE = np.array([[0.1, 0.2, 0.2, 0.5, 0.3, 0.3, 0.5, 0.3, 1, 2, 0.3, 0.3, 0.3, 0]], np.float32) * np.array(
    [[1], [0.7], [0.2], [0.1]], np.float32
)
