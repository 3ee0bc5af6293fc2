"""Runs independent jobs on this machine's cores, or on a cluster."""
