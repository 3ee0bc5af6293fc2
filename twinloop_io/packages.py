"""Where twinloop's own source is."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = (
    *("hardware_profiles", "perception_bridge", "qualification", "sim_bridge", "skill_executor"),
    *("twinloop_cli", "twinloop_console", "twinloop_io", "twinloop_learning", "twinloop_runtime"),
    *("twinloop_tasks", "twinloop_types", "twinloop_workers"),
)
