"""Builds with clang-cl for Microsoft's ABI, and runs under Wine on Microsoft's real C runtime. The
headers are Wine's and libc++'s, since Microsoft's own come only with Visual Studio."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from pathlib import Path

import building
import harness
from building import OTHER_VERSIONS
from harness import ROOT

SOURCES = Path(__file__).resolve().parent / "microsoft"
RUNTIME = OTHER_VERSIONS / "windows-runtime"
HEADERS = OTHER_VERSIONS / "windows-headers/usr"
WINE = Path("/usr/lib/wine")
WINE_DLLS = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows")
MICROSOFT_DLLS = ["ucrtbase", "vcruntime140"]
CL = """clang-14 --driver-mode=cl --target=x86_64-pc-windows-msvc -fms-compatibility-version=19.34
    /std:c++17 /EHsc /W4 /WX /c /X /Zl /GS- /GR- /FImissing_from_wine.h /D_UCRT
    /DFMT_STATIC_THOUSANDS_SEPARATOR=',' -Xclang -nobuiltininc"""
LINK = "lld-link /nodefaultlib /subsystem:console /opt:ref /opt:icf /out:program.exe"


class ClangCl(building.Case):
    def gather_headers(self) -> list[str]:
        """Without their neighbours, and without cxxabi.h, which Microsoft does not have."""
        cxx = HEADERS / "lib/llvm-14/include/c++/v1"
        shutil.copytree(cxx, self.folder / "cxx", ignore=shutil.ignore_patterns("cxxabi.h"))
        (self.folder / "others").mkdir()
        wine = HEADERS / "include/wine/wine"
        for path in [Path("/usr/include/fmt"), *wine.glob("windows/p[so][hp]pack*.h")]:
            (self.folder / "others" / path.name).symlink_to(path)
        builtin = self.call("clang-14", "-print-resource-dir").strip() + "/include"
        folders = [SOURCES / "include", "cxx", wine / "msvcrt", builtin, "others"]
        return [f"/I{ROOT}/include", *(f"-imsvc{folder}" for folder in folders)]

    def import_library(self, dll: Path, wanted: str = r"(?!atexit$).+") -> str:
        listed = re.findall(r"Name: (\S+)", self.call("llvm-readobj-14", "--coff-exports", dll))
        names = [name for name in listed if re.fullmatch(wanted, name)]
        exports = self.write("exports.def", "\n".join([f"LIBRARY {dll.name}", "EXPORTS", *names]))
        self.call("llvm-dlltool-14", "-m", "i386:x86-64", "-d", exports, "-l", f"{dll.stem}.lib")
        return f"{dll.stem}.lib"

    def start_wine(self) -> harness.Env:
        variables = {
            "WINEPREFIX": self.folder / "wine",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",
        }
        env = harness.environment(variables)
        (self.folder / "wine").mkdir()
        subprocess.run([WINE / "wineserver", "-p"], env=env, check=True)
        for option in ("-w", "-k"):  # in reverse: it ends the server of this prefix, and waits
            self.addCleanup(subprocess.call, [WINE / "wineserver", option], env=env)
        subprocess.run(
            [WINE / "wine64", "wineboot"], env=env, stderr=subprocess.DEVNULL, check=True
        )
        native_only = f"{env['WINEDLLOVERRIDES']};{','.join(MICROSOFT_DLLS)}=n"
        return {**variables, "WINEDLLOVERRIDES": native_only}

    def test_scopes_report_and_trace(self) -> None:
        headers = self.gather_headers()
        libraries = [
            *(self.import_library(RUNTIME / f"{name}.dll") for name in MICROSOFT_DLLS),
            *(self.import_library(WINE_DLLS / f"{name}.dll") for name in ("kernel32", "advapi32")),
            self.import_library(WINE_DLLS / "ntdll.dll", "__chkstk"),
        ]
        for name in MICROSOFT_DLLS:
            shutil.copy(RUNTIME / f"{name}.dll", self.folder)
        wine = self.start_wine()
        objects = ["program.obj", "worker.obj", "start_up.obj", "cxx_library.obj"]
        for optimisation in ("/Od", "/O2"):
            self.call(*CL.split(), optimisation, *headers, "--", *SOURCES.glob("*.cpp"))
            for padding in ("", "padding.obj"):
                with self.subTest(optimisation, padding=padding):
                    self.call(*f"{LINK} {padding}".split(), *objects, *libraries)
                    self.check_program(wine)

    def check_program(self, wine: harness.Env) -> None:
        command = [WINE / "wine64", self.folder / "program.exe"]
        off = harness.run(command, {**wine, "GPUSCOPE": None})
        self.assertEqual((off.code, off.stderr), (1, ""))
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        on = harness.run(command, {**wine, "GPUSCOPE": "trace", "GPUSCOPE_OUT": f"Z:{out}"})
        self.assertEqual(on.code, 0, on.stderr)
        self.assertRegex(on.stderr, r"gpuscope \| program")
        (report,) = harness.read_reports(out)
        self.assertEqual(
            {"/".join(row["path"]): row["calls"] for row in report["scopes"]},
            {
                **dict.fromkeys(["static constructor", "static destructor"], 1),
                **dict.fromkeys(["step", "step/task", "step/task/part"], 3),
            },
        )
        (trace,) = out.glob("*.trace.json")
        names = [event.get("name") for event in json.loads(trace.read_bytes())]
        self.assertEqual(names.count("part"), 3)


if __name__ == "__main__":
    if not harness.THOROUGH:
        harness.skip_all("takes a minute, so only tools/test --all runs it")
    if not all(path.exists() for path in (RUNTIME, HEADERS, WINE_DLLS)):
        harness.skip_all("needs Wine on x86-64, and what tools/test --all unpacks with micromamba")
    harness.main()
