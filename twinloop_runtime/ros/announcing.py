"""Has a node announce itself often, so that a command such as `stop` finds it soon.

A newcomer often misses a node's first answer, and Fast DDS would repeat it only after 3 s.
"""

import os
from pathlib import Path

_SETTINGS = Path(__file__).with_name("fastdds.xml")
_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
"""For Kilted, and for Jazzy."""
_IN_WORKING_FOLDER = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")


def announce_often() -> None:
    """Call before rclpy starts. A user's own settings are left as they are."""
    if not any([*map(os.environ.get, _VARIABLES), *map(os.path.exists, _IN_WORKING_FOLDER)]):
        os.environ.update(dict.fromkeys(_VARIABLES, str(_SETTINGS)))
