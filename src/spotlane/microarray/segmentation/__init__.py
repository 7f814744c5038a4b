"""Telling a spot's pixels from the rest of its cell."""
