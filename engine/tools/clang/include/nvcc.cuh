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

// Textures take a third of the time for these headers, and few files use them. Those that do are compiled again.
#if defined(__HEDDLE_WITHOUT_TEXTURES) && __cplusplus >= 201103L
#define __CLANG_CUDA_TEXTURE_INTRINSICS_H__
template <class... _Operands> __attribute__((device)) void __nv_tex_surf_handler(_Operands...) {
  static_assert(sizeof...(_Operands) == 0, "heddle.textures");
}
#endif

// Clang's loads with a cache operator do not say that they read memory, and lack some types. `intrinsics.cuh` has others.
#define __ldcg __clang_ldcg
#define __ldcs __clang_ldcs
#define __ldcv __clang_ldcv
#define __stwt __clang_stwt
// Clang's wrapper includes the driver's header for little but its version. nvcc does not, and under -DN=4 it would not parse.
#define __cuda_cuda_h__
#define CUDA_VERSION 12000
#include <stdint.h>
typedef uint32_t cuuint32_t;

// With this macro NVIDIA's header would include <new> before the device has a malloc for it to call.
#pragma push_macro("__CUDACC_EXTENDED_LAMBDA__")
#undef __CUDACC_EXTENDED_LAMBDA__

// Its header for textures has a parameter of this name too.
#pragma push_macro("N")
#undef N

#include <__clang_cuda_runtime_wrapper.h>

#pragma pop_macro("N")
#pragma pop_macro("__CUDACC_EXTENDED_LAMBDA__")
#undef __cuda_cuda_h__
#undef CUDA_VERSION
// Libraries that know clang count on it.
#define CUDA_VERSION CUDART_VERSION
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
#include <stdio.h>
#include <time.h>
#ifdef __CUDACC_EXTENDED_LAMBDA__
#include <functional>
#include <utility>
#endif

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
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#endif
#define __CUDA_API_VER_MAJOR__ __CUDACC_VER_MAJOR__
#define __CUDA_API_VER_MINOR__ __CUDACC_VER_MINOR__

// Clang has no attribute for these, or does not keep it. They leave marks in the IR, which `marks.rs` and `managed.rs` take up.
#undef __managed__
#undef __maxnreg__
#undef __cluster_dims__
#define __managed__ __attribute__((device, used, section("heddle.managed")))
#ifdef __CUDA_ARCH__
#undef __constant__
#define __constant__ __attribute__((constant, annotate("heddle.constant")))
#define __maxnreg__(...) __attribute__((annotate("heddle.maxnreg", (int)(__VA_ARGS__))))
#define __heddle_cluster(x, y, z, ...) __attribute__((annotate("heddle.cluster", (int)(x), (int)(y), (int)(z))))
#define __cluster_dims__(...) __VA_OPT__(__heddle_cluster(__VA_ARGS__, 1, 1, 1))
#else
#define __maxnreg__(...)
#define __cluster_dims__(...)
#endif

// On the host a kernel is a stub that calls the runtime, and to optimise it or its copies is only to lose time.
#ifndef __CUDA_ARCH__
#undef __global__
#define __global__ __attribute__((global, optnone))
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
