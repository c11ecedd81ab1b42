# shellcheck shell=bash
# Shared by the scripts: what the project needs, and how to get it.

# shellcheck disable=SC2034
build_packages=(g++ cmake ninja-build libfmt-dev libcli11-dev nlohmann-json3-dev
  opencl-c-headers ocl-icd-opencl-dev pocl-opencl-icd)
# shellcheck disable=SC2034
test_packages=(clang doctest-dev git intel-opencl-icd libdrm-dev libze-dev pkg-config python3
  python3-dev python3-jsonschema)

# Installs those of the named Debian packages that are missing, or says which to install.
need_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on, assuming that you have the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  if ! { "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; }; then
    echo "That failed. Install these packages, then run this again: ${missing[*]}" >&2
    exit 1
  fi
}

# Unpacks another release of a library from conda-forge into build/versions/NAME. Without
# micromamba or that release, the tests that want it skip.
want_version() {
  local folder=build/versions/$1
  shift
  [[ -d $folder ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "No micromamba, so the tests go without $*" >&2
    return
  fi
  echo "Fetching from conda-forge: $*" >&2
  micromamba create -q -y -c conda-forge -p "$PWD/$folder" "$@" >/dev/null ||
    rm -rf "$folder"
}

# The same for packages of Debian's next release, with all that they need. Nothing is installed.
want_from_debian_testing() {
  local folder=$PWD/build/versions/$1 mirror package
  shift
  [[ -d $folder ]] && return
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
  if [[ ! $mirror ]]; then
    echo "This is not Debian, so the tests go without the newest $*" >&2
    return
  fi
  echo "Fetching from Debian testing: $*" >&2
  local state=$folder.apt
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
  mkdir -p "$state"/{lists,archives}/partial
  touch "$state/status"
  echo "deb $mirror testing main" >"$state/sources.list"
  if "${apt[@]}" update && "${apt[@]}" install --download-only --no-install-recommends "$@"; then
    for package in "$state"/archives/*.deb; do dpkg -x "$package" "$state/unpacked"; done
    mv "$state/unpacked" "$folder"
  fi
  rm -rf "$state"
}

# The same for packages of this system's release, without what they need.
want_from_debian() {
  local folder=$PWD/build/versions/$1 package
  shift
  [[ -d $folder ]] && return
  command -v apt-get >/dev/null || return 0
  echo "Fetching from Debian: $*" >&2
  mkdir -p "$folder.apt"
  if (cd "$folder.apt" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "$@"); then
    for package in "$folder.apt"/*.deb; do dpkg -x "$package" "$folder.apt/unpacked"; done
    mv "$folder.apt/unpacked" "$folder"
  fi
  rm -rf "$folder.apt"
}

want_cupti() {
  command -v nvcc >/dev/null || return 0
  want_version "cupti-$1" --no-deps "cuda-cupti=$1" "cuda-cupti-dev=$1"
}

want_nvml() {
  command -v nvcc >/dev/null || return 0
  want_version "nvml-$1" --no-deps "cuda-nvml-dev=$1"
}

want_usual_versions() {
  want_cupti 13.2
  want_nvml 13.2
  want_nvml 12.1
  want_version fmt-12 --no-deps fmt=12
  want_version opencl-nvidia --no-deps cuda-opencl=13.2
  want_version opencl-headers --no-deps opencl-headers
  want_from_debian prometheus prometheus prometheus-node-exporter
}

want_all_versions() {
  local version engine=build/versions/trace-engine
  for version in 12.1 12.6 12.9 13.1; do want_cupti $version; done
  for version in 10 11; do want_version fmt-$version --no-deps fmt=$version; done
  for version in 1.9.9 1.21.2 1.33.1; do want_version level-zero-$version level-zero=$version; done
  want_from_debian_testing intel-driver libze1 libze-dev libze-intel-gpu1 libigc2 libigdfcl2
  want_from_debian_testing opencl-khronos khronos-opencl-icd-libopencl1 opencl-c-headers
  want_version pytorch pytorch-cpu=2.13
  for version in 2.22 2.32; do want_version nccl-$version nccl=$version; done
  want_version cuda-compat --no-deps cuda-compat-impl=595
  want_version dpcpp dpcpp_impl_linux-64=2025.3
  if [[ $(uname -m) == x86_64 ]]; then
    need_packages lld llvm-14 wine64
    want_version windows-runtime --platform win-64 --no-deps ucrt vc14_runtime=14.44
    want_from_debian windows-headers libwine-dev libc++-14-dev
  fi
  if [[ ! -d $engine ]] && command -v npm >/dev/null; then
    npm install --silent --ignore-scripts --prefix $engine @paulirish/trace_engine@0.0.71
  fi
}

# Sets Wine up in the given build folder, and keeps its server running until this script ends.
start_wine() {
  export WINEPREFIX=$PWD/$1/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=' LC_ALL=C.UTF-8
  mkdir -p "$WINEPREFIX"
  /usr/lib/wine/wineserver -p || true
  trap '/usr/lib/wine/wineserver -k' EXIT
  /usr/lib/wine/wine64 wineboot >/dev/null 2>&1
}
