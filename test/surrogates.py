"""The stored surrogate: 2,500 updates, from a made-up calibration of a 0.1 m cube on this table."""

from pathlib import Path

SAMPLE = Path(__file__).parent / "surrogate/format_1/surrogate.safetensors"
FRICTION = 0.3
