"""Fits how an arm's joints follow their commands, from logs of both."""
