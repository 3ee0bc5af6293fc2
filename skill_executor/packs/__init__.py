"""Skill packs: what they say, how they travel, and what evidence they carry."""
