"""Builds libgpuscope and the command with CMake, and has them installed in the environment's own
lib and bin. The wheel fits any Python 3 on its platform. CMAKE_ARGS adds options for CMake."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from setuptools import Command, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parents[2]
if not (ROOT / "include/gpuscope.hpp").exists():
    sys.exit(
        "gpuscope builds only inside its repository: use pip wheel, or python -m build --wheel"
    )

(VERSION,) = re.findall(r'VERSION "(.+)"', (ROOT / "include/gpuscope/version.hpp").read_text())
# From each file's place in the build tree to its place under the prefix.
if sys.platform == "win32":
    LIBRARY = "Scripts/libgpuscope.dll"
    FILES = {"bin/libgpuscope.dll": LIBRARY, "bin/gpuscope.exe": "Scripts/gpuscope.exe"}
    OPTIONS = ["-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=bin"]
else:
    LIBRARY = f"lib/libgpuscope.so.{VERSION.split('.')[0]}"
    FILES = {LIBRARY: LIBRARY, "bin/gpuscope": "bin/gpuscope"}
    OPTIONS = [f"-DCMAKE_{kind}_LINKER_FLAGS_RELEASE=-s" for kind in ("EXE", "SHARED")]
NEEDS = """
gpuscope could not be built. It needs a C++17 compiler, CMake, and the headers of fmt, CLI11,
nlohmann-json and OpenCL. On Debian and Ubuntu:
  sudo apt-get install g++ cmake make libfmt-dev libcli11-dev nlohmann-json3-dev opencl-c-headers"""


def build_native(folder: str) -> None:
    options = [
        "-DCMAKE_BUILD_TYPE=Release",
        "-DGPUSCOPE_FOR_WHEEL=ON",
        *(f"-DGPUSCOPE_{part}=OFF" for part in ("BUILD_TESTS", "BUILD_EXAMPLES", "WITH_CUDA")),
        *OPTIONS,
        *shlex.split(os.environ.get("CMAKE_ARGS", "")),
    ]
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(min(os.cpu_count() or 1, 8)))
    try:
        subprocess.run(["cmake", "-S", str(ROOT), "-B", folder, *options], check=True)
        build = ["cmake", "--build", folder, "--config", "Release", "--target", "gpuscope_command"]
        subprocess.run(build, check=True)
    except (OSError, subprocess.CalledProcessError):
        sys.exit(NEEDS)


class InstallNative(Command):
    """Takes the place of install_data, whose folder stands for the prefix."""

    user_options: list[Any] = []

    def initialize_options(self) -> None:
        self.install_dir: Any = None

    def finalize_options(self) -> None:
        self.set_undefined_options("install", ("install_data", "install_dir"))

    def run(self) -> None:
        # Afresh, since CMake would remember the options of an earlier build.
        os.makedirs("build", exist_ok=True)
        with tempfile.TemporaryDirectory(dir="build") as folder:
            build_native(folder)
            for built, installed in FILES.items():
                target = Path(self.install_dir, installed)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(Path(folder, built), target)

    def get_outputs(self) -> list[str]:
        return [os.path.join(self.install_dir, installed) for installed in FILES.values()]


class BuildPackage(build_py):
    def run(self) -> None:
        super().run()
        Path(self.build_lib, "gpuscope/library_path.txt").write_text(f"{LIBRARY}\n")


setup(
    version=VERSION,
    data_files=[("", [])],  # without any, install_data does not run
    cmdclass={"build_py": BuildPackage, "install_data": InstallNative},
    options={"bdist_wheel": {"plat_name": sysconfig.get_platform()}},
)
