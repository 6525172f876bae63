#define ON_CPU
#include "kernel.cu"
