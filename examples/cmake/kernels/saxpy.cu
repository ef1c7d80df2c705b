#include "index.cuh"

extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned count) {
  unsigned i = global_index();
  if (i < count) y[i] += a * x[i];
}
