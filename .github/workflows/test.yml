name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  msvc:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - run: vcpkg install --triplet x64-windows fmt doctest cli11 nlohmann-json opencl
      - run: cmake -B build "-DCMAKE_TOOLCHAIN_FILE=$env:VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
      - run: cmake --build build --config Release --parallel
      - run: ctest --test-dir build --build-config Release --output-on-failure

  # The line of docs/windows.md has none of the options that CMake adds, so it is run as written.
  documented-line:
    runs-on: windows-latest
    strategy:
      fail-fast: false
      matrix:
        fmt: [9.1.0, 12.0.0]
        # cl takes further options from CL. The second are those of Visual Studio's Debug build,
        # whose incremental link pads sections.
        options: ["", "/Od /ZI /MDd /RTC1"]
    env:
      CL: ${{ matrix.options }}
    steps:
      - uses: actions/checkout@v4
        with:
          path: gpuscope
      - uses: actions/checkout@v4
        with:
          repository: fmtlib/fmt
          ref: ${{ matrix.fmt }}
          path: fmt
      - name: Build and run as documented
        shell: pwsh
        run: |
          $studio = & "${env:ProgramFiles(x86)}/Microsoft Visual Studio/Installer/vswhere.exe" -latest -property installationPath
          & "$studio/Common7/Tools/Launch-VsDevShell.ps1" -Arch amd64 -SkipAutomaticLocation
          Copy-Item gpuscope/examples/host_only.cpp app.cpp
          $page = Get-Content -Raw gpuscope/docs/windows.md
          [regex]::Match($page, '(?s)```bat\r?\n(.*?)```').Groups[1].Value | Set-Content documented.bat
          cmd /c '.\documented.bat 2> summary.txt'
          Get-Content summary.txt
          if ($LASTEXITCODE -or -not (Select-String -Quiet -SimpleMatch 'gpuscope | app' summary.txt)) { exit 1 }
