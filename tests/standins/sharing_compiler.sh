#!/bin/bash
# `sharing_compiler.sh COMPILER STORE ARGUMENT...`: the real compiler, but it compiles each text with ATen's headers once.
# As in ccache, two compiles are the same if their preprocessed texts and their other options are.
# The host's code is compiled alike for each vendor. tests/rocm_runtime builds the same assets with ROCm's macros.
compiler=$1 store=$2
shift 2
quick=(-O0 -g0 --param=ggc-min-heapsize=1000000) # collecting its garbage takes g++ a sixth of its time
kept=() options=() words=("$@")
while [ $# -gt 0 ]; do
  case $1 in
    -o) object=$2 && shift ;;
    -MF | -include | -isystem) kept+=("$1" "$2") && shift ;;
    -c) compiles=yes ;;
    -D__HIP_PLATFORM_AMD__=1 | -DUSE_ROCM=1 | -DHIPBLAS_V2 | -fPIC) ;;
    -I* | -D*) kept+=("$1") ;;
    *.cpp) source=$1 ;;
    *) options+=("$1") ;;
  esac
  shift
done
[ "$compiles" ] && grep -qs '<ATen/' "$source" || exec "$compiler" "${words[@]}" "${quick[@]}"

set -eo pipefail
options+=(-fPIC "${quick[@]}")
here=-fmacro-prefix-map=${source%/*}=. # or __FILE__ would tell the builds apart
text=$("$compiler" "${options[@]}" "${kept[@]}" "$here" -E -P "$source" | sha256sum)
stored=$store/$(echo "$text ${options[*]}" | sha256sum | cut -c-32).o
exec 9>"$stored.lock"
flock 9
if [ ! -e "$stored" ]; then
  "$compiler" "${options[@]}" "${kept[@]}" "$here" -c "$source" -o "$object"
  cp "$object" "$stored.part" && mv "$stored.part" "$stored"
fi
cp "$stored" "$object"
