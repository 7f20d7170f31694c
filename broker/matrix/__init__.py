"""The path matrix: each route, by each way in, with one fact changed at a time."""

from broker.matrix.stage import MatrixError, Stage

__all__ = ["MatrixError", "Stage"]
