// What nvcc gives each file without being asked: NVIDIA's runtime header, its macros and its built-in functions.
// Clang's own wrapper of NVIDIA's headers has most of it. The rest is here.

#pragma clang system_header

// With -use_fast_math, clang approximates sines, cosines and two of the logarithms. nvcc approximates these too.
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
#define __nv_expf __nv_fast_expf
#define __nv_exp10f __nv_fast_exp10f
#define __nv_log10f __nv_fast_log10f
#define __nv_powf __nv_fast_powf
#define __nv_tanf __nv_fast_tanf
#if __CUDA_ARCH__ >= 750
#define __nv_tanhf __heddle_tanhf
#endif
#endif

// Clang's loads with a cache operator do not say that they read memory, and lack some types. `intrinsics.cuh` has others.
#define __ldcg __clang_ldcg
#define __ldcs __clang_ldcs
#define __ldcv __clang_ldcv
#define __stwt __clang_stwt
#include <__clang_cuda_runtime_wrapper.h>
#undef __ldcg
#undef __ldcs
#undef __ldcv
#undef __stwt

extern "C" __device__ inline float __heddle_tanhf(float __x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(__x));
  return __x;
}

#include <assert.h>
#include <math.h>
#include <new>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

// Thrust, CUB and libcu++ choose their code by the compiler, once, in these headers. They must see clang.
#if __has_include(<cuda/std/__cccl/compiler.h>)
#include <cuda/std/__cccl/compiler.h>
#endif
#if __has_include(<nv/target>)
#include <nv/target>
#endif

#define __NVCC__ 1
#define __NVCC_DIAG_PRAGMA_SUPPORT__ 1
#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#endif
#define __CUDA_API_VER_MAJOR__ __CUDACC_VER_MAJOR__
#define __CUDA_API_VER_MINOR__ __CUDACC_VER_MINOR__

// Clang has no attribute for these. They leave marks in the IR, which `marks.rs` and `managed.rs` take up.
#undef __managed__
#undef __maxnreg__
#undef __cluster_dims__
#define __managed__ __attribute__((device, used, section("heddle.managed")))
#ifdef __CUDA_ARCH__
#define __maxnreg__(...) __attribute__((annotate("heddle.maxnreg", (int)(__VA_ARGS__))))
#define __heddle_cluster(x, y, z, ...) __attribute__((annotate("heddle.cluster", (int)(x), (int)(y), (int)(z))))
#define __cluster_dims__(...) __VA_OPT__(__heddle_cluster(__VA_ARGS__, 1, 1, 1))
#else
#define __maxnreg__(...)
#define __cluster_dims__(...)
#endif

#undef __inline_hint__
#undef __local_maxnreg__
#undef __nv_pure__
#undef __block_size__
#define __inline_hint__
#define __local_maxnreg__(...)
#define __nv_pure__ __attribute__((pure))
#define __block_size__(...) _Pragma("GCC error \"__block_size__ is not supported; use __launch_bounds__\"")

// To clang, a lambda with an execution space is a lambda like any other.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false

#if __cplusplus >= 201103L
#include "host_math.cuh"
#include "intrinsics.cuh"
#endif
