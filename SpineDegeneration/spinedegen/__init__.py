"""Measurements of spine and joint degeneration from MRI and radiographs."""

__version__ = "0.1.0"
