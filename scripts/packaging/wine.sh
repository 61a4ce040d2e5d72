#!/usr/bin/env bash
# Runs Windows Python with Windows wheels under Debian 12's Wine 8. See docs/developing.md.
set -euo pipefail

exit_with_usage() {
  cat >&2 <<'TEXT'
Usage: scripts/packaging/wine.sh COMMAND
  setup                         Install Python and the wheels; rerun after editing pyproject.toml
  python ARGS...                Run Windows Python, with this working tree installed
  test [--at COMMIT] [ARGS...]  Run pytest on the working tree, or on a copy of COMMIT
  prefix                        After setup, prepare another $WINEPREFIX without Python
  run PROGRAM ARGS...           Run a Windows program without Python on its PATH
  stop                          Terminate all processes in this Wine prefix
STOCKMAP_WINE sets the installation directory (default: ~/.cache/stockmap-wine).
STOCKMAP_WINE_PYTHON selects the Python version for setup (default: that of .python-version).
TEXT
  exit 2
}

project_root=$(cd "$(dirname "$0")/../.." && pwd)
wine_directory=$(realpath -m "${STOCKMAP_WINE:-${XDG_CACHE_HOME:-$HOME/.cache}/stockmap-wine}")
python_version=${STOCKMAP_WINE_PYTHON:-$(cat "$project_root/.python-version")}
python_home=$wine_directory/python
site_packages=$python_home/Lib/site-packages

export WINEPREFIX=${WINEPREFIX:-$wine_directory/prefix}
export WINEDEBUG=${WINEDEBUG:--all,err+module} # log only missing libraries
export LC_ALL=C.UTF-8                          # required for Korean file names
dll_overrides=(
  "ucrtbase,mscms=n,b"                  # prefer the DLLs from install_missing_dlls
  "wbemprox="                           # Wine's implementation aborts in platform.uname()
  "winedbg.exe="                        # exit on a crash instead of opening the debugger
  "mscoree,mshtml,winemenubuilder.exe=" # no download prompts and no Linux menu entries
)
WINEDLLOVERRIDES=$(IFS=';' && echo "${dll_overrides[*]}")
export WINEDLLOVERRIDES
system_directory=$WINEPREFIX/drive_c/windows/system32

to_windows_path() { echo "Z:$1" | tr / '\\'; }

# Output goes through a pipe, so that programs see the same streams in a terminal and in a log.
run_wine() {
  local display_wrapper=()
  [ -n "${DISPLAY:-}" ] ||
    display_wrapper=(xvfb-run --auto-servernum --server-args "-screen 0 1600x1000x24")
  "${display_wrapper[@]}" wine "$@" </dev/null 2>&1 | cat
}

run_python() {
  WINEPATH=$(to_windows_path "$python_home;Z:$python_home/Library/bin") \
    run_wine "$python_home/python.exe" "$@"
}

install_environment() {
  mkdir -p "$wine_directory"
  if [ ! -e "$python_home/python.exe" ]; then
    micromamba create --yes --quiet --root-prefix "$wine_directory/mamba" --prefix "$python_home" \
      --platform win-64 --override-channels --channel conda-forge \
      "python=$python_version" ucrt vc14_runtime
    rm -rf "${python_home:?}"/{bin,lib} # Linux-only, and Wine would confuse lib with Lib
  fi
  rm -rf "$site_packages"
  cd "$project_root"
  uv pip install --quiet --target "$site_packages" --python-platform windows \
    --python-version "$python_version" --group dev --group package --requirements pyproject.toml
  # A separate step, so that requires-python does not reject $STOCKMAP_WINE_PYTHON.
  uv pip install --quiet --target "$site_packages" --no-deps --editable .
  sed -i "/^MAPPING/s|'/|'Z:/|g" "$site_packages"/__editable__*stockmap*.py # Z: is the Linux root
  # shutil.copy2 uses CopyFile2 if Python exposes it, but Wine 8 does not implement it.
  echo 'import _winapi; del _winapi.CopyFile2' >"$site_packages/without_copyfile2.pth"
  prepare_prefix
}

prepare_prefix() {
  if [ ! -e "$WINEPREFIX/system.reg" ]; then
    run_wine winecfg -v win10 >/dev/null
    wineserver --wait
  fi
  install_missing_dlls
}

# Installs the DLLs that Windows 10 has and Wine 8 lacks. They go into Wine's system directory, from
# which the package build collects nothing.
install_missing_dlls() {
  # NumPy needs the complex math in Microsoft's C runtime, which a frozen app loads from here.
  install "$python_home/ucrtbase.dll" "$system_directory"
  # Qt links to ICU for legacy text encodings, and queries the display's colour profile.
  # shellcheck disable=SC2046
  build_stub_dll icuuc $(x86_64-w64-mingw32-objdump -p "$site_packages/PySide6/Qt6Core.dll" |
    awk '$NF ~ /^(ucnv|UCNV)_/ { print $NF }')
  build_stub_dll mscms OpenColorProfileW CloseColorProfile GetColorProfileFromHandle \
    WcsCreateIccProfile
  # Rust seeds its hash tables with ProcessPrng. RtlGenRandom is exported as SystemFunction036.
  build_dll bcryptprimitives <<'C'
#include <windows.h>
#include <ntsecapi.h>
BOOL ProcessPrng(BYTE *bytes, SIZE_T count) { return RtlGenRandom(bytes, count); }
C
}

# build_dll NAME: compiles the C source on standard input into a DLL that exports every function.
build_dll() {
  x86_64-w64-mingw32-gcc -x c - -shared -nostdlib -Wl,--entry=0 -ladvapi32 \
    -o "$wine_directory/$1.dll"
  mv --force "$wine_directory/$1.dll" "$system_directory"
}

# build_stub_dll NAME FUNCTION...: each function returns NULL, which callers treat as a failure.
build_stub_dll() { printf 'void *%s() { return 0; }\n' "${@:2}" | build_dll "$1"; }

run_tests() {
  cd "$project_root"
  if [ "${1:-}" = --at ]; then
    local checkout=$wine_directory/commit
    rm -rf "$checkout" && mkdir "$checkout"
    git archive "${2:?Name a commit}" | tar -x -C "$checkout"
    ln -s ../resources "$checkout/stockmap/resources" # overrides the working tree's resources
    cd "$checkout"
    shift 2
  fi
  # The tests use the offscreen platform, on which Qt for Windows finds no fonts by default. Wine
  # drops QT_* variables, but passes WINEQT_* variables on as QT_*.
  PYTHONPATH=$(to_windows_path "$PWD") \
    WINEQT_QPA_FONTDIR=$(to_windows_path /usr/share/fonts/truetype/dejavu) \
    run_python -m pytest -p no:cacheprovider "$@"
}

case ${1:-} in
  setup) install_environment ;;
  prefix) prepare_prefix ;;
  python) run_python "${@:2}" ;;
  run) run_wine "${@:2}" ;;
  test) run_tests "${@:2}" ;;
  stop) wineserver --kill || true ;;
  *) exit_with_usage ;;
esac
