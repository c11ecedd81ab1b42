"""What pip builds runs the main job, outside the checkout."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import building
import harness
from harness import ROOT
from scripts import ON_POCL, OPENCL_JOB, launches, needs_pyopencl

# Debian's setuptools builds it, so that nothing is downloaded.
OFFLINE = ["--no-index", "--no-build-isolation", "--no-cache-dir"]


class Pip(building.Case):
    def setUp(self) -> None:
        super().setUp()
        # A repository of the tree as it stands, committed or not.
        left_out = shutil.ignore_patterns(".*", "build", "*.egg-info")
        self.origin = Path(shutil.copytree(ROOT, self.folder / "origin", True, left_out))

    def runs_the_main_job_once_installed(self, source: str | Path) -> None:
        self.call(sys.executable, "-m", "venv", "--system-site-packages", "an env")
        programs = self.folder / "an env/bin"
        self.call(programs / "python", "-m", "pip", "install", *OFFLINE, source)
        shutil.rmtree(self.origin)
        app: list[object] = [programs / "python", self.folder / self.write("app.py", OPENCL_JOB)]
        for command, mode in ((app, "1"), ([programs / "gpuscope", "run", "--", *app], None)):
            result = harness.run(command, {**ON_POCL, "GPUSCOPE": mode, "PYTHONPATH": None})
            self.assertEqual((result.stdout, launches(result)), ("5\n", {"step": 5}))
            self.assertEqual(result.kernel("add")["timed_count"], 5)
        self.assertNotIn("libfmt", self.call("ldd", programs / "gpuscope"))
        self.call(programs / "python", "-m", "pip", "uninstall", "-y", "gpuscope")
        self.assertEqual(list(programs.parent.rglob("*gpuscope*")), [])

    @harness.only_with_all
    @needs_pyopencl
    def test_a_wheel(self) -> None:
        self.call(sys.executable, "-m", "pip", "wheel", *OFFLINE, self.origin / "tools/python")
        (wheel,) = self.folder.glob("gpuscope-*-py3-none-linux_*.whl")
        self.runs_the_main_job_once_installed(wheel)

    @harness.only_with_all
    @needs_pyopencl
    def test_a_git_url(self) -> None:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-b", "main"], ["add", "."], [*author, "commit", "-m", "All"]):
            self.call("git", "-C", self.origin, *words)
        self.runs_the_main_job_once_installed(f"git+file://{self.origin}#subdirectory=tools/python")

    @harness.only_with_all
    def test_a_missing_dependency_is_named(self) -> None:
        pip = [sys.executable, "-m", "pip", "wheel", *OFFLINE, str(self.origin / "tools/python")]
        for option in ("CMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "GPUSCOPE_CLI11_INCLUDE_DIR=OFF"):
            said = self.call("env", f"CMAKE_ARGS=-D{option}", *pip, succeeds=False)
            self.assertIn("sudo apt-get install g++", said)


if __name__ == "__main__":
    harness.main()
