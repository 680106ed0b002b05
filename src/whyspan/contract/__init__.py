"""The convention's names, the lifecycle and the catalogue of findings."""
