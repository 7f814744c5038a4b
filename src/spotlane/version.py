"""The program's version, which the build and every run record read."""

__version__ = "0.1.0"
