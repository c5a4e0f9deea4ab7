// Everyday CUDA C++ whose products and sums nvcc leaves for ptxas to fuse.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ float warp_sum(float x) {
  for (int distance = 16; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
  return x;
}

__global__ void softmax(const float* x, float* y, int length, float scale) {
  float largest = -INFINITY;
  for (int i = threadIdx.x; i < length; i += 32) largest = fmaxf(largest, x[i] * scale);
  float total = 0;
  for (int i = threadIdx.x; i < length; i += 32) total += __expf(x[i] * scale - largest);
  total = warp_sum(total);
  for (int i = threadIdx.x; i < length; i += 32) y[i] = expf(x[i] * scale - largest) / total;
}

__global__ void layer_norm(const float* x, const float* weight, const float* bias, float* y, int length) {
  float sum = 0;
  float squares = 0;
  for (int i = threadIdx.x; i < length; i += 32) sum += x[i], squares += x[i] * x[i];
  const float mean = __fdividef(warp_sum(sum), length);
  const float spread = rsqrtf(warp_sum(squares) / length - mean * mean + 1e-5F);
  for (int i = threadIdx.x; i < length; i += 32) y[i] = (x[i] - mean) * spread * weight[i] + bias[i];
}

__global__ void adam(float* weights, const float* gradients, float2* moments, float rate, float b1,
                     float b2) {
  const float g = gradients[threadIdx.x];
  float2& m = moments[threadIdx.x];
  m = {b1 * m.x + (1 - b1) * g, b2 * m.y + (1 - b2) * g * g};
  weights[threadIdx.x] -= rate * (m.x / (sqrtf(m.y) + 1e-8F) + 0.01F * weights[threadIdx.x]);
}

template <class T>
__global__ void rotate(T* x, const T* angles) {
  const T a = x[2 * threadIdx.x];
  const T b = x[2 * threadIdx.x + 1];
  x[2 * threadIdx.x] = a * angles[0] - b * angles[1];
  x[2 * threadIdx.x + 1] = a * angles[1] + b * angles[0];
}

template <class T>
__global__ void dot(const T* x, const T* y, T* sums, int length) {
  T sum = sums[threadIdx.x];
  for (int i = threadIdx.x; i < length; i += 32) sum += x[i] * y[i];
  sums[threadIdx.x] = sum;
}

template <class T>
__global__ void functions(T* x) {
  const T a = x[threadIdx.x];
  const T b = x[threadIdx.x + 32];
  x[threadIdx.x] = a * erf(b) - pow(a, b) + tanh(a) * log(b) - sin(a) * exp(b) + atan2(a, b) * cbrt(a);
}

template <class T>
void name_kernels(const void** kernels) {
  kernels[0] = reinterpret_cast<const void*>(rotate<T>);
  kernels[1] = reinterpret_cast<const void*>(dot<T>);
}

template void name_kernels<float>(const void**);
template void name_kernels<double>(const void**);
template void name_kernels<half>(const void**);
template void name_kernels<half2>(const void**);
template void name_kernels<nv_bfloat16>(const void**);
template void name_kernels<nv_bfloat162>(const void**);
template __global__ void functions(float*);
template __global__ void functions(double*);
