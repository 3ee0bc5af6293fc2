"""An hour of six joints at 500 Hz, through `calibrate actuator`: python -m benchmarks.long_logs

Each form is written as its tool writes it, and fitted by the command in a process of its own.
The yardstick is one bare pass over the same file, by Python's csv or by rosbags.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.signal import lfilter

RATE_HZ, DELAY_S, LAG_S = 500, 0.04, 0.08
JOINTS = [f"joint_{index}" for index in range(6)]
EPOCH_S = 1.7e9
OTHER_RTDE_COLUMNS = 100
"""About what the recorder's default recipe has beside the time and the two poses."""
STORE = get_typestore(Stores.ROS2_JAZZY)

Rows = Iterator[tuple[float, list[float], list[float]]]


def motion(minutes: float) -> Rows:
    times_s = np.arange(round(minutes * 60 * RATE_HZ)) / RATE_HZ
    rates = np.random.default_rng(0).uniform(0.3, 6, (3, 6))

    def told(at_s: np.ndarray) -> np.ndarray:
        return np.sum([np.sin(np.outer(at_s.clip(0), each)) / (1 + each) for each in rates], axis=0)

    share = 1 - np.exp(-1 / RATE_HZ / LAG_S)
    heard = lfilter([share], [1, share - 1], told(times_s - DELAY_S), axis=0)
    for time_s, command, measured in zip(times_s.tolist(), told(times_s), heard, strict=True):
        yield time_s, command.tolist(), measured.tolist()


def write_rtde(path: Path, rows: Rows) -> None:
    names = [f"{side}_q_{index}" for side in ("target", "actual") for index in range(6)]
    names += [f"other_{index}" for index in range(OTHER_RTDE_COLUMNS)]
    others = " -0.12345678901234567" * OTHER_RTDE_COLUMNS
    with path.open("w", newline="") as file:
        file.write(f"timestamp {' '.join(names)}\r\n")
        for time_s, told, heard in rows:
            file.write(f"{' '.join(map(repr, [812 + time_s, *told, *heard]))}{others}\r\n")


def write_plotjuggler(path: Path, rows: Rows) -> None:
    names = [f"/arm/commands/data[{index}]" for index in range(6)]
    names += [f"/joint_states/{j}/{x}" for j in JOINTS for x in ("effort", "position", "velocity")]
    command = "%.6f" + ",%.9f" * 6 + "," * 18 + "\n"
    state = "%.6f" + "," * 6 + ",1.234567890,%.9f,0.123456789" * 6 + "\n"
    with path.open("w") as file:
        file.write(f"__time,{','.join(names)}\n")
        for time_s, told, heard in rows:
            file.write(command % (EPOCH_S + time_s, *told))
            file.write(state % (EPOCH_S + time_s + 1e-4, *heard))


def write_bag(path: Path, rows: Rows) -> None:
    kinds, types = ("std_msgs/msg/Float64MultiArray", "sensor_msgs/msg/JointState"), STORE.types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    layout, zeros = types["std_msgs/msg/MultiArrayLayout"]([], 0), np.zeros(6)
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        links = [
            bag.add_connection(topic, kind, typestore=STORE)
            for topic, kind in zip(("/arm/commands", "/joint_states"), kinds, strict=True)
        ]
        for time_s, told, heard in rows:
            command = types[kinds[0]](layout, np.array(told))
            state = types[kinds[1]](header, JOINTS, np.array(heard), zeros, zeros)
            for index, message in enumerate((command, state)):
                time_ns = round((EPOCH_S + time_s) * 1e9) + index * 10**5
                bag.write(links[index], time_ns, STORE.serialize_cdr(message, kinds[index]))


def bare_pass_s(path: Path) -> float:
    started_s = time.process_time()
    if path.is_dir():
        with Reader(path) as bag:
            for link, _, data in bag.messages():
                STORE.deserialize_cdr(data, link.msgtype)
    else:
        with path.open(newline="") as file:
            for _ in csv.reader(file, delimiter=" " if path.stem == "rtde" else ","):
                pass
    return time.process_time() - started_s


def measure(path: Path) -> dict[str, object]:
    out = path.with_name("arm.json")
    words = ["calibrate", "actuator", str(path), "--joints", ",".join(JOINTS), "--out", str(out)]
    twinloop = str(Path(sys.executable).with_name("twinloop"))
    child = subprocess.Popen([twinloop, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{path.name} was not fitted")
    cpu_s, fitted = usage.ru_utime + usage.ru_stime, json.loads(out.read_bytes())["parameters"]
    trails_s = [sum(fitted[f"{j}.{x}"]["value"] for x in ("delay_s", "lag_s")) for j in JOINTS]
    files = list(path.iterdir()) if path.is_dir() else [path]
    return {
        "form": path.stem,
        "file_mib": sum(each.stat().st_size for each in files) >> 20,
        "cpu_s": round(cpu_s),
        "times_a_bare_pass": round(cpu_s / bare_pass_s(path), 1),
        "peak_mib": usage.ru_maxrss >> 10,
        "worst_delay_plus_lag_error_s": round(max(abs(s - DELAY_S - LAG_S) for s in trails_s), 4),
    }


def main() -> None:
    writers = {"rtde.csv": write_rtde, "plotjuggler.csv": write_plotjuggler, "bag": write_bag}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--only", choices=list(writers))
    options = parser.parse_args()
    for name in [options.only] if options.only else writers:
        with tempfile.TemporaryDirectory() as folder:
            writers[name](Path(folder, name), motion(options.minutes))
            print(json.dumps(measure(Path(folder, name))), flush=True)


if __name__ == "__main__":
    main()
