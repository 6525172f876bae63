"""Running CUDA and HIP source on the CPU. The runtime is in native/."""
