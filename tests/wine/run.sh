#!/usr/bin/env bash
# Runs the portable tests, the real `nox -s windows` among them, on Windows CPython under Wine.
#
#   run.sh                    all of them
#   run.sh PYTEST_ARGUMENTS   some of them: run.sh tests/host/shells/test_cmd.py -k pipe
#   run.sh --python ARGUMENTS that interpreter itself, in the current folder
set -euo pipefail

here="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
root="$(cd "$here/../.." && pwd)"
tools="${PLANRUN_TEST_TOOLS:-$HOME/.cache/planrun-test-tools}/wine"
python="$tools/venv/Scripts/python.exe"

export WINEPREFIX="$tools/prefix" WINEDEBUG=-all LC_ALL=C.UTF-8
# Wine's desktop would hold pipes open, its debugger would wait after a crash, and its C runtime lacks what torch calls.
# Its mount manager doubles the cost of every stat.
export WINEDLLOVERRIDES='mshtml,winedbg.exe,explorer.exe,mountmgr.sys=;ucrtbase=n,b'
export WINEPATH="Z:${tools//\//\\}\\python\\powershell"
export KMP_AFFINITY=disabled # otherwise torch's OpenMP runtime aborts
export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off
unset PYTHONDONTWRITEBYTECODE PYTHONPATH PYTHONHOME VIRTUAL_ENV UV UV_PYTHON CC CXX
# The tests work on drive C:, where a path that starts with / would mean another place.
for name in SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE PIP_CERT PIP_CONSTRAINT PIP_FIND_LINKS; do
  if [[ "${!name:-}" = /* ]]; then export "$name=Z:${!name}"; fi
done

# Debian's Wine has no preloader, so once in some thousand starts a randomly placed heap takes an address that it needs.
loader=(wine)
if setarch -R true 2>/dev/null; then loader=(setarch -R wine); fi
# Each stat is several round trips to Wine's server, and those take a third of the time if both are on one core.
on_one_core() { taskset -c "$(sed -n 's/^Cpus_allowed_list.*[^0-9]//p' /proc/self/status)" "$@"; }
wine() { LD_PRELOAD="$tools/folded_case.so" on_one_core "${loader[@]}" "$@"; }

# Windows Python cannot use a Linux file or terminal as a standard stream; a pipe works.
windows() { wine "$@" </dev/null 2>&1 | cat; }

# Started apart from any command, since Wine's services would keep that command's pipe open.
start_wine() { { on_one_core wineserver -p20 || true; wine cmd /c exit; } </dev/null >/dev/null 2>&1 9>&-; }

# PowerShell needs the list of drives, which the mount manager would have filled.
list_drives() {
  windows "$python" -c 'import ctypes
for drive in "C:", "Z:": ctypes.windll.kernel32.DefineDosDeviceW(1, drive, "/Device/" + drive)'
}

make_prefix() {
  rm -rf "$tools/python" "$tools/venv" "$WINEPREFIX"
  micromamba create -yq -p "$tools/python" --platform win-64 -c conda-forge python=3.11 powershell
  mkdir "$WINEPREFIX"
  WINEDLLOVERRIDES='mscoree,mshtml,mountmgr.sys=' wine wineboot -i </dev/null >"$tools/boot.log" 2>&1 9>&-
  windows winecfg -v win10
  x86_64-w64-mingw32-gcc -shared "$here/process_prng.c" -ladvapi32 \
    -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
  windows "$tools/python/python.exe" -m venv "$tools/venv"
  windows "$python" -m pip install -q uv
  rm -f "$tools/installed.txt"
  touch "$tools/ready"
}

install_packages() {
  windows "$python" "Z:$here/requirements.py" "Z:$root/pyproject.toml" "Z:$tools/wanted.txt"
  cmp -s "$tools/wanted.txt" "$tools/installed.txt" && return
  windows "$python" -m uv pip install -q --python "Z:$python" -r "Z:$tools/wanted.txt"
  mv "$tools/wanted.txt" "$tools/installed.txt"
}

for program in wine cc taskset micromamba x86_64-w64-mingw32-g++; do
  type -P "$program" >/dev/null || { echo "$program was not found; see .ci/install/wine.sh" >&2; exit 2; }
done

mkdir -p "$tools"
{
  flock 9
  [ "$tools/folded_case.so" -nt "$here/folded_case.c" ] || cc -shared -fPIC "$here/folded_case.c" -o "$tools/folded_case.so"
  [ -e "$tools/ready" ] || make_prefix
  start_wine
  list_drives
  install_packages
} 9>"$tools/lock"

if [ "${1:-}" = --python ]; then
  windows "$python" "${@:2}"
else
  cd "$root"
  # Other files may import what only Linux has.
  portable=$(grep -rlE --include='test_*.py' 'mark\.portable|on_windows' tests | sort | xargs)
  # pytest's rewritten bytecode holds paths, so it is kept apart from that of Linux.
  windows "$python" -X "pycache_prefix=Z:$tools/bytecode" -m pytest -p no:cacheprovider \
    -o "testpaths=$portable" -m portable --durations 15 "$@"
fi
