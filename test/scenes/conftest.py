import pytest

from support import MARK

PLATE = """
  plate:
    box_m: [0.1, 0.1, 0.01]
    fixed: true
    start: {x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-0.5, 0.5]}
    told_within: {position_m: 0.001, angle_rad: 0.01}
    frames: {top: {position_m: [0, 0, 0.015]}, over: {position_m: [0, 0, 0.1]}}
  brick:
    box_m: [0.04, 0.03, 0.02]
    mass_kg: [0.05, 0.1]
    start: {x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-3, 3]}"""


@pytest.fixture
def pack(tmp_path):
    """Writes a pack of format 3, by default with a told plate and a loose brick."""

    def pack(scene=PLATE, success=f"[{{check: at, with: {MARK}}}]", rest="", **more):
        (folder := tmp_path / "job").mkdir(exist_ok=True)
        keys = {
            "scene": scene,
            "success": success,
            "procedure": "[{step: move_to, with: {position_m: [0.45, 0.1, 0.2]}}]",
            "verifier": f"{{check: at, with: {MARK}}}",
            **more,
        }
        body = "".join(f"{key}: {text}\n" for key, text in keys.items() if text)
        (folder / "pack.yaml").write_text(
            f"format: 3\nname: job\ngoal: A test.\ntimeout_s: 30\n{body}{rest}"
        )
        return str(folder)

    pack.scene = PLATE
    return pack
