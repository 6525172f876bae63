"""Runs CUDA and HIP source on the CPU. Python translates it to host C++, and native/ is the runtime."""
