"""A picture in floats of one piece of a loss along rays, from which its quadratures are planned."""

import math

import numpy as np

from symdp.accounting.laws.base import Piece
from symdp.numeric.cells import Floats, Span, log_sum_exp, rough_log, spans_where


class RaySketch:
    """|g| in floats, for planning."""

    def __init__(self, piece: Piece, tilt: float, omega: float, nats: float) -> None:
        self.piece, self.tilt, self.omega = piece, tilt, omega
        self.grid = piece.grid(tilt, nats)
        self._log_widths = np.log(np.gradient(self.grid))
        self._log_atom = rough_log(piece.atom())
        self._known: dict[float, Floats] = {}

    def _logs(self, omegas: float) -> Floats:
        if omegas not in self._known:
            ray = np.asarray(self.grid + 1j * omegas * self.omega)
            self._known[omegas] = self.piece.log_density(ray, self.tilt)
        return self._known[omegas]

    def log_mass(self, omegas: float, end: float = math.inf) -> float:
        """The logarithm of the mass of |g| on the ray at this multiple of omega, up to Re r = ``end``."""
        return float(log_sum_exp((self._logs(omegas) + self._log_widths)[: self.grid.searchsorted(end) + 1]))

    def log_size(self) -> float:
        """The logarithm of the bound on |R| at the vertex."""
        return float(np.logaddexp(self._log_atom, self.log_mass(0)))

    def spans(self, omegas: float, log_floor: float) -> list[Span]:
        """Where |g| exceeds exp(log_floor) on a ray."""
        logs = self._logs(omegas)
        return spans_where(self.grid, logs >= min(log_floor, logs.max()))

    def log_sector(self, omegas: float) -> tuple[float, float, float]:
        """The logarithms of the three numbers of a sector bound from the ray at this multiple of omega."""
        logs = self._logs(omegas) + self._log_widths
        most = np.logaddexp(self._log_atom, log_sum_exp(logs))
        return self.log_size(), float(log_sum_exp(logs + self.grid)), float(most)
