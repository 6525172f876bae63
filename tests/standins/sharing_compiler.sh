#!/bin/bash
# `sharing_compiler.sh COMPILER STORE ARGUMENT...`: the real compiler, but it compiles each text with ATen's headers once.
# As in ccache, two compiles are the same if their preprocessed texts and their other options are.
compiler=$1 store=$2
shift 2
kept=() options=() words=(--param=ggc-min-heapsize=1000000 "$@") # collecting its garbage takes g++ a sixth of its time
while [ $# -gt 0 ]; do
  case $1 in
    -o) object=$2 && shift ;;
    -MF | -include | -isystem) kept+=("$1" "$2") && shift ;;
    -c) compiles=yes ;;
    -I* | -D*) kept+=("$1") ;;
    *.cpp) source=$1 ;;
    *) options+=("$1") ;;
  esac
  shift
done
[ "$compiles" ] && grep -qs '<ATen/' "$source" || exec "$compiler" "${words[@]}"

set -eo pipefail
here=-fmacro-prefix-map=${source%/*}=. # or __FILE__ would tell the builds apart
text=$("$compiler" "${options[@]}" "${kept[@]}" "$here" -E -P "$source" | sha256sum)
stored=$store/$(echo "$text ${options[*]}" | sha256sum | cut -c-32).o
exec 9>"$stored.lock"
flock 9
[ -e "$stored" ] || { "$compiler" "${words[@]}" "$here" -O0 && cp "$object" "$stored.part" && mv "$stored.part" "$stored"; }
cp "$stored" "$object"
