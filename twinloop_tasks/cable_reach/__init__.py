"""Bringing a held rope's tip to a target."""
