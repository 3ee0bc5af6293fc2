"""Recorded demonstrations: their phases, their warps onto new scenes, and their samples."""
