"""Many samples from a world that the user writes down, each fitted as `regress` would fit it."""

from nbreg.simulation.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate"]
