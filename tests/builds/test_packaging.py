"""Each way to use the project from outside runs the main job: kernels under their scopes."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

import building
import harness
import staging
from harness import ROOT

APP = """
#include <gpuscope.hpp>
#include <dlfcn.h>
template <class... Arguments> void cuda(const char* name, Arguments... arguments) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
    reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}
int main() {
    void* context = nullptr;
    cuda("cuInit", 0);
    cuda("cuDevicePrimaryCtxRetain", &context, 0);
    GPUSCOPE_SCOPE("step");
    cuda("cuLaunchKernel", nullptr, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
    cuda("cuCtxSynchronize");
}
"""
PARENT = """
cmake_minimum_required(VERSION 3.20)
project(app CXX)
macro(describe_flags result)
  get_directory_property(options COMPILE_OPTIONS)
  get_directory_property(definitions COMPILE_DEFINITIONS)
  set(${result} "${options}|${definitions}|${CMAKE_CXX_FLAGS}|${CMAKE_BUILD_TYPE}|${CMAKE_CXX_STANDARD}|${CMAKE_RUNTIME_OUTPUT_DIRECTORY}|${CMAKE_EXPORT_COMPILE_COMMANDS}|${CPACK_GENERATOR}")
endmacro()
describe_flags(before)
%s
describe_flags(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "the flags changed from ${before} to ${after}")
endif()
foreach(target %s)
  add_executable(app_${target} app.cpp)
  target_link_libraries(app_${target} gpuscope::${target} ${CMAKE_DL_LIBS})
  install(TARGETS app_${target})
endforeach()
"""


class Consumers(building.Case):
    def runs_the_main_job(self, name: str, library_dir: Path | None = None) -> None:
        env = {"LD_LIBRARY_PATH": f"{staging.DRIVER}:{staging.CUPTI_13}:{library_dir}"}
        result = harness.run_unharmed([self.folder / name], env)
        self.assertEqual((result.code, result.scope("step")["kernel_count"]), (0, 1))

    def with_cmake(self, find: str, targets: str, *options: str) -> None:
        self.write("app.cpp", APP)
        self.write("CMakeLists.txt", PARENT % (find, targets))
        self.call("cmake", "-B", "build", *options, *([] if "-G" in options else ["-G", "Ninja"]))
        self.call("cmake", "--build", "build")
        for target in targets.split():
            self.runs_the_main_job(f"build/app_{target}")

    def unpack_archive(self) -> Path:
        self.call("cpack", "--config", harness.BUILD / "CPackConfig.cmake", "-B", "packed")
        (archive,) = self.folder.glob("packed/gpuscope-*.tar.gz")
        self.call("tar", "xf", archive)
        shutil.rmtree(self.folder / "packed")
        return next(self.folder.glob("gpuscope-*")).rename(self.folder / "moved")

    def test_the_archive_moved_to_another_folder(self) -> None:
        prefix = self.unpack_archive()
        self.with_cmake(
            "find_package(gpuscope 0.1 REQUIRED)",
            "gpuscope shared",
            f"-DCMAKE_PREFIX_PATH={prefix}",
        )
        for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
            self.assertNotIn(str(ROOT), path.read_text())
        env = {"GPUSCOPE_LIBRARY_PATH": f"{staging.DRIVER}:{staging.CUPTI_13}"}
        doctor = harness.run([prefix / "bin/gpuscope", "doctor", "--require", "cuda.kernels"], env)
        self.assertEqual(doctor.code, 0, doctor.stdout)

    @harness.only_with_all
    def test_pkg_config(self) -> None:
        (directory,) = self.unpack_archive().rglob("pkgconfig")
        self.write("app.cpp", APP)
        for name in ("gpuscope", "gpuscope-shared"):
            flags = self.call(
                "env", f"PKG_CONFIG_PATH={directory}", "pkg-config", "--cflags", "--libs", name
            )
            self.call("g++", "-std=c++17", "app.cpp", *shlex.split(flags), "-o", name)
            self.runs_the_main_job(name, directory.parent)

    def test_fetch_content(self) -> None:
        # A repository of the tree as it stands, committed or not.
        kept = shutil.ignore_patterns(".*", "build")
        origin = shutil.copytree(ROOT, self.folder / "origin", ignore=kept)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-b", "main"], ["add", "."], [*author, "commit", "-m", "All"]):
            self.call("git", "-C", origin, *words)
        self.with_cmake(
            "include(FetchContent)\n"
            f"FetchContent_Declare(gpuscope GIT_REPOSITORY file://{origin} GIT_TAG main)\n"
            "FetchContent_MakeAvailable(gpuscope)",
            "shared",
        )
        self.assertEqual(list(self.folder.glob("build/**/command/**/*.o")), [])
        self.starts_once_installed()

    @harness.only_with_all
    def test_a_parent_that_builds_with_make(self) -> None:
        self.with_cmake(f"add_subdirectory({ROOT} gpuscope)", "shared", "-G", "Unix Makefiles")
        self.starts_once_installed()

    def starts_once_installed(self) -> None:
        self.call("cmake", "--install", "build", "--prefix", "installed")
        shutil.rmtree(self.folder / "build")
        self.runs_the_main_job("installed/bin/app_shared")

    def test_add_subdirectory_builds_and_installs_nothing_else(self) -> None:
        self.with_cmake(f"add_subdirectory({ROOT} gpuscope)", "gpuscope")
        self.call("cmake", "--install", "build", "--prefix", "installed")
        self.assertEqual(list(self.folder.glob("build/gpuscope/**/*.o")), [])
        installed = [path.name for path in self.folder.glob("installed/**/*") if path.is_file()]
        self.assertEqual(installed, ["app_gpuscope"])

    def test_the_bare_compiler_line(self) -> None:
        self.compile("clang++", APP, *building.WARNINGS)
        self.runs_the_main_job("a.out")


if __name__ == "__main__":
    staging.main()
