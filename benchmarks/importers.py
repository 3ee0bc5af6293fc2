"""Imports every YAML and INI under a folder into a profile, and counts those that read."""

import argparse
import sys
from pathlib import Path

from hardware_profiles.fingerprint import differences
from hardware_profiles.importers.apply import import_file
from hardware_profiles.loading import load_profile
from twinloop_types.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profile", default="ur5e_2f85")
    options = parser.parse_args()
    profile = load_profile(options.profile)
    paths = sorted(p for p in options.folder.rglob("*") if p.suffix in (".yaml", ".yml", ".ini"))
    read = 0
    for path in paths:
        try:
            result, found = import_file(profile, path)
        except InputError as error:
            print(f"REFUSED {error}")
            continue
        read += 1
        effect = f"{len(differences(profile, result))} changed" if found.override else "no fit"
        print(f"{path.relative_to(options.folder)}: {found.kind}, {effect}.", *found.notes)
    print(f"{read} of {len(paths)} files read")
    return 0 if paths and read == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main())
