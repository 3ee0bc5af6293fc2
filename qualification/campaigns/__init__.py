"""Campaigns: a protocol that is frozen, the attempts made under it, and the verdict."""
