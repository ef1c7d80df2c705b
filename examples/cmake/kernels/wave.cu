// The first terms of a sawtooth's Fourier series.
extern "C" __global__ void wave(float *samples, float step) {
  float sum = 0;
  for (int n = 1; n <= HARMONICS; n++) sum += sinf(n * step * threadIdx.x) / n;
  samples[threadIdx.x] = sum;
}
