"""Pushing one cube against another."""
