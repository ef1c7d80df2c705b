// What a kernel can use where NVIDIA's headers are not installed: the qualifiers, the thread and block indices, and
// the mathematics and intrinsics that clang declares itself.

#define __CUDACC__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(bytes) __attribute__((aligned(bytes)))

#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include <__clang_cuda_builtin_vars.h>
#include <__clang_cuda_libdevice_declares.h>

// These two refuse to be read without it.
#define CUDA_VERSION 12000
#include <__clang_cuda_device_functions.h>
#include <__clang_cuda_math.h>
#undef CUDA_VERSION

extern "C" __device__ int printf(const char *, ...);
