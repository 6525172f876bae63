#!/bin/bash
# The stand-in hipcc. Like AMD's, it finds its compiler and bitcode through the environment; the compiler is the host's.
if [ "$1" = --version ]; then
  echo "HIP version: 7.13.26162-1140233ffe"
  [ -e "$HIP_PATH/lib/llvm/bin/clang" ] && echo "AMD clang version 23.0.0git"
  exit 0
fi
if [ -n "$ROCM_PATH" ] && [ ! -e "$HIP_DEVICE_LIB_PATH/ocml.bc" ]; then
  echo "clang: error: cannot find ROCm device library; provide its path via '--rocm-path' or '--rocm-device-lib-path'"
  exit 1
fi
if [ "$1" = "-###" ]; then
  echo " \"clang\" \"-mlink-builtin-bitcode\" \"${HIP_DEVICE_LIB_PATH:-$HIP_PATH/lib/llvm/amdgcn/bitcode}/ocml.bc\"" >&2
  exit 0
fi
arguments=()
for argument; do
  case "$argument" in
    --offload-arch=*) echo "${argument#*=}" >>"$STANDIN_MACHINE/compiled-for.txt" ;;
    -fno-gpu-rdc | -include | */cpu_as_gpu.h) ;;
    *) arguments+=("$argument") ;;
  esac
done
# torch's own headers include this one.
exec c++ -x c++ -std=c++17 -include thrust/complex.h -I"$HIP_PATH/include" "${arguments[@]}"
