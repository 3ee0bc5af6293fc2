"""Tests of the physics against analytic answers."""
