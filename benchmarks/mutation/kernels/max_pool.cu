// Windows of 3x3, with a stride of 2 and a padding of 1. A thread for each output.
#include <cuda_bf16.h>
#define NEG_INF __int_as_float(0xff800000)

__global__ void max_pool(const __nv_bfloat16* x, __nv_bfloat16* out, int channels, int height, int width) {
  const int out_height = (height + 2 - 1) / 2;
  const int out_width = (width + 2 - 1) / 2;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= channels * out_height * out_width) return;
  const int channel = i / (out_height * out_width);
  const int top = i / out_width % out_height * 2 - 1;
  const int left = i % out_width * 2 - 1;
  const int bottom = min(top + 3, height);
  const int right = min(left + 3, width);
  float largest = NEG_INF;
  for (int r = max(top, 0); r < bottom; ++r) {
    for (int c = max(left, 0); c < right; ++c) {
      largest = fmaxf(largest, __bfloat162float(x[(channel * height + r) * width + c]));
    }
  }
  out[i] = __float2bfloat16(largest);
}
