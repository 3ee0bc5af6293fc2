"""The append-only record of campaigns, and its audit."""
