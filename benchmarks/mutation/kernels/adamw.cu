// One step of AdamW, in place.
__global__ void adamw(float* p, const float* g, float* m, float* v, int n, int step, float lr, float beta1, float beta2,
                      float eps, float decay) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float grad = g[i];
  const float first = beta1 * m[i] + (1.0f - beta1) * grad;
  const float second = beta2 * v[i] + (1.0f - beta2) * grad * grad;
  const float step_size = lr / (1.0f - powf(beta1, (float)step));
  const float denominator = sqrtf(second) / sqrtf(1.0f - powf(beta2, (float)step)) + eps;
  p[i] = p[i] * (1.0f - lr * decay) - step_size * first / denominator;
  m[i] = first;
  v[i] = second;
}
