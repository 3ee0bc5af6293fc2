"""Runs skill packs as behaviour trees, with recoveries."""
