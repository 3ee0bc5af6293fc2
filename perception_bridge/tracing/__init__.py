"""Tells ropes apart in a binary mask, through their crossings."""
