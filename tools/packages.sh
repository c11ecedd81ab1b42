# shellcheck shell=bash
# Shared by the scripts: what the project needs, and how to get it.

# shellcheck disable=SC2034
build_packages=(g++ cmake ninja-build libfmt-dev libcli11-dev nlohmann-json3-dev
  opencl-c-headers ocl-icd-opencl-dev pocl-opencl-icd)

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
  micromamba create -q -y --no-deps -c conda-forge -p "$PWD/$folder" "$@" >/dev/null ||
    rm -rf "$folder"
}

# Sets Wine up in the given build folder, and keeps its server running until this script ends.
start_wine() {
  export WINEPREFIX=$PWD/$1/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=' LC_ALL=C.UTF-8
  mkdir -p "$WINEPREFIX"
  /usr/lib/wine/wineserver -p || true
  trap '/usr/lib/wine/wineserver -k' EXIT
  /usr/lib/wine/wine64 wineboot >/dev/null 2>&1
}
