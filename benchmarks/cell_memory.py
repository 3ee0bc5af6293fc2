"""The memory of a running cell with 20 mesh entities: python -m benchmarks.cell_memory

The cell is `twinloop up`, plant included. It runs the example's bracket into its nest, among 18
more meshes that all differ: loose tubes and fixed rings.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import trimesh
import yaml

from benchmarks.first_success import BARE_PROFILE, EXAMPLE
from twinloop_runtime.isolation import private_graph
from twinloop_runtime.table import DEFAULT_PROFILE, PARTS, TWINLOOP

_PLACES_M = [(x, y) for x in (0.3, 0.38, 0.46, 0.54, 0.62, 0.7) for y in (-0.46, -0.38, 0.38)]


def crowded_pack(folder: Path) -> int:
    """Returns how many triangles it adds."""
    shutil.copytree(EXAMPLE, folder)
    pack, triangles = yaml.safe_load((folder / "pack.yaml").read_text()), 0
    for number, (x_m, y_m) in enumerate(_PLACES_M):
        size_mm, fixed = 15 + number / 2, number % 2 == 0
        mesh = (
            trimesh.creation.torus(size_mm, 6, 64, 32)
            if fixed
            else trimesh.creation.annulus(size_mm - 5, size_mm, 25, 128)
        )
        mesh.export(folder / f"extra{number}.stl")
        triangles += len(mesh.faces)
        pack["scene"][f"extra{number}"] = {
            "mesh": f"extra{number}.stl",
            "unit": "mm",
            "start": {"x_m": x_m, "y_m": y_m},
            "told_within": {"position_m": 0.001, "angle_rad": 0.01},
            **({"fixed": True} if fixed else {"mass_kg": 0.03}),
        }
    (folder / "pack.yaml").write_text(yaml.safe_dump(pack, sort_keys=False))
    return triangles


def memory_mb(root: int) -> dict[str, float]:
    """Of a process and its children. Summed resident sizes count a library once in each node."""
    found = {}
    for process in (parent := psutil.Process(root), *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            role = next((word for word in process.cmdline() if word in PARTS), str(process.pid))
            found["up" if process is parent else role] = process.memory_full_info()
    resident = {role: each.rss / 1e6 for role, each in found.items()}
    return resident | {
        "summed": sum(resident.values()),
        "proportional": sum(each.pss for each in found.values()) / 1e6,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, private_graph():
        os.environ["TWINLOOP_HOME"] = f"{folder}/state"
        pack, profile = Path(folder, "crowded"), Path(folder, "cell.yaml")
        profile.write_text(BARE_PROFILE.format(DEFAULT_PROFILE))
        triangles, peaks_mb = crowded_pack(pack), Counter[str]()
        built = [*TWINLOOP, "pack", "build", f"--out={pack}.zip", f"--profile={profile}"]
        subprocess.run([*built, pack], check=True, stdout=subprocess.DEVNULL)
        up = [*TWINLOOP, "up", f"--profile={profile}", f"--scene={pack}", "--clock=lockstep"]
        with subprocess.Popen(up, stdout=subprocess.DEVNULL) as cell:
            try:
                while cell.poll() is None and b'"ready"' not in _said("status"):
                    pass
                with subprocess.Popen(
                    [*TWINLOOP, "run", pack, "--json"], stdout=subprocess.PIPE
                ) as run:
                    while run.poll() is None:
                        peaks_mb |= Counter({k: round(v) for k, v in memory_mb(cell.pid).items()})
                        time.sleep(0.5)
                    result = json.loads(run.communicate()[0])
            finally:
                cell.terminate()
    found = {"entities": len(_PLACES_M) + 2, "added_triangles": triangles}
    print(json.dumps(found | {"peak_mb": peaks_mb, "result": result}))


def _said(command: str) -> bytes:
    return subprocess.run([*TWINLOOP, command, "--json"], capture_output=True, check=False).stdout


if __name__ == "__main__":
    main()
