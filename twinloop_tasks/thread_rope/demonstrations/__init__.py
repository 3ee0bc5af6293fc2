"""Demonstrations of threading, and their warps onto new scenes."""
