"""Builds the `twinloop` package for pip, from the same CMakeLists.txt that colcon uses."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent.resolve()
DATA_FILES: list[tuple[str, Sequence[str]]] = []  # Known only once CMake has run.


class BuildInterfaces(build_ext):
    def run(self) -> None:
        staged = self._cmake()
        package = next(staged.glob("**/*-packages/twinloop"))
        # The libraries go to the prefix's lib/, where the ROS wheels keep theirs.
        files = [*staged.glob("lib/*.so"), *staged.glob("lib/twinloop/*")]
        files += staged.glob("share/ament_index/resource_index/*/twinloop")
        shared = ("launch/*.py", "overlays/*", "rviz/*", "msg/*", "srv/*", "action/*")
        for kind in ("package.xml", *shared):
            files += staged.glob(f"share/twinloop/{kind}")
        data = [(file.parent.relative_to(staged), file) for file in files]
        if self.editable_mode:  # Generated code has no place in the source tree to point at.
            site = Path(sysconfig.get_path("platlib")).relative_to(sysconfig.get_path("data"))
            kinds = (".py", ".so", ".typed")
            generated = (file for file in package.rglob("*") if file.suffix in kinds)
            data += [(site / file.parent.relative_to(package.parent), file) for file in generated]
        else:
            skipped = shutil.ignore_patterns("__pycache__", "*.c")
            target = Path(self.build_lib, "twinloop")
            shutil.copytree(package, target, ignore=skipped, dirs_exist_ok=True)
        DATA_FILES[:] = [(str(folder), [str(file)]) for folder, file in data]

    def _cmake(self) -> Path:
        # Under pip's build isolation the ROS wheels are not in sys.prefix.
        site = Path(str(metadata.distribution("ros-ament-cmake").locate_file("")))
        prefix = site.parents[2]
        libraries = [prefix / "lib", *site.glob("ros_*.libs")]
        environment = {
            **os.environ,
            "AMENT_PREFIX_PATH": str(prefix),
            "CMAKE_PREFIX_PATH": str(prefix),
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
            "PATH": os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)]),
        }
        work, staged = Path(self.build_temp, "cmake"), Path(self.build_temp, "staged").resolve()
        for stale in (work, staged):  # CMake's cache would point into an earlier build's prefix.
            shutil.rmtree(stale, ignore_errors=True)
        configure = [
            *("cmake", "-S", str(ROOT), "-B", str(work), "-G", "Ninja", "-Wno-dev"),
            f"-DCMAKE_INSTALL_PREFIX={staged}",
            f"-DPython3_EXECUTABLE={sys.executable}",
            "-DBUILD_TESTING=OFF",
            "-DTWINLOOP_FOR_PIP=ON",
        ]
        for command in (configure, ["cmake", "--build", str(work), "--target", "install"]):
            subprocess.run(command, env=environment, check=True)
        return staged


class WithNativeCode(Distribution):
    def has_ext_modules(self) -> bool:
        return True

    def has_data_files(self) -> bool:
        return True

    has_data = has_data_files  # The name that an editable install asks by.


setup(cmdclass={"build_ext": BuildInterfaces}, distclass=WithNativeCode, data_files=DATA_FILES)
