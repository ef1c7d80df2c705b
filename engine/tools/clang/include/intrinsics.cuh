// The functions of nvcc's device library that clang's headers lack.

#pragma clang system_header

#define __HEDDLE_DEVICE __device__ inline __attribute__((always_inline))

namespace __heddle {
template <class _T> struct __same { typedef _T __type; };
template <bool _Holds, class _T> struct __only_if {};
template <class _T> struct __only_if<true, _T> { typedef _T __type; };

// The bits of a value of up to 16 bytes, as each kind of register holds them.
union __bits {
  unsigned short __h;
  unsigned __r[4];
  unsigned long long __l[2];
};

template <class _T> __HEDDLE_DEVICE __bits __to_bits(const _T &__value) {
  __bits __result = {};
  __builtin_memcpy(&__result, &__value, sizeof(_T));
  return __result;
}

template <class _T> __HEDDLE_DEVICE _T __from_bits(const __bits &__value) {
  _T __result;
  __builtin_memcpy(&__result, &__value, sizeof(_T));
  return __result;
}
} // namespace __heddle

// NVIDIA's headers declare these for nvcc to supply.
#define __HEDDLE_DOT(name, instruction, Integer)                                                                       \
  __HEDDLE_DEVICE Integer name(Integer __a, Integer __b, Integer __c) {                                                \
    Integer __r;                                                                                                       \
    asm(instruction " %0, %1, %2, %3;" : "=r"(__r) : "r"(__a), "r"(__b), "r"(__c));                                    \
    return __r;                                                                                                        \
  }
extern "C" {
__HEDDLE_DOT(__nv_idp4a_s_s_impl, "dp4a.s32.s32", int)
__HEDDLE_DOT(__nv_idp4a_u_u_impl, "dp4a.u32.u32", unsigned)
__HEDDLE_DOT(__nv_idp2a_lo_s_s_impl, "dp2a.lo.s32.s32", int)
__HEDDLE_DOT(__nv_idp2a_lo_u_u_impl, "dp2a.lo.u32.u32", unsigned)
__HEDDLE_DOT(__nv_idp2a_hi_s_s_impl, "dp2a.hi.s32.s32", int)
__HEDDLE_DOT(__nv_idp2a_hi_u_u_impl, "dp2a.hi.u32.u32", unsigned)

__HEDDLE_DEVICE unsigned short __nv_bswap16_impl(unsigned short __x) { return __builtin_bswap16(__x); }
__HEDDLE_DEVICE unsigned __nv_bswap32_impl(unsigned __x) { return __builtin_bswap32(__x); }
__HEDDLE_DEVICE unsigned long long __nv_bswap64_impl(unsigned long long __x) { return __builtin_bswap64(__x); }

__HEDDLE_DEVICE unsigned __nv_isGridConstant_impl(const void *__p) {
  unsigned __r;
  asm("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(__r) : "l"(__p));
  return __r;
}

__HEDDLE_DEVICE size_t __nv_cvta_generic_to_param_impl(const void *__p) {
  size_t __r;
  asm("cvta.to.param.u64 %0, %1;" : "=l"(__r) : "l"(__p));
  return __r;
}

__HEDDLE_DEVICE void *__nv_cvta_param_to_generic_impl(size_t __address) {
  void *__r;
  asm("cvta.param.u64 %0, %1;" : "=l"(__r) : "l"(__address));
  return __r;
}
}

// Clang declares these, and defines neither.
static __HEDDLE_DEVICE double nan(const char *) { return __builtin_nan(""); }
static __HEDDLE_DEVICE float nanf(const char *) { return __builtin_nanf(""); }

// A value that one instruction can load or store.
#define __HEDDLE_IF_ALIGNED(_T, _Result)                                                                               \
  typename __heddle::__only_if<sizeof(_T) <= 16 && sizeof(_T) == alignof(_T), _Result>::__type

// Loads and stores with a cache operator.
#define __HEDDLE_LOAD(hint)                                                                                            \
  template <class _T> __HEDDLE_DEVICE __HEDDLE_IF_ALIGNED(_T, _T) __ld##hint(const _T *__p) {                          \
    __heddle::__bits __v;                                                                                              \
    if (sizeof(_T) == 1) asm volatile("ld.global." #hint ".u8 %0, [%1];" : "=h"(__v.__h) : "l"(__p) : "memory");       \
    if (sizeof(_T) == 2) asm volatile("ld.global." #hint ".u16 %0, [%1];" : "=h"(__v.__h) : "l"(__p) : "memory");      \
    if (sizeof(_T) == 4) asm volatile("ld.global." #hint ".u32 %0, [%1];" : "=r"(__v.__r[0]) : "l"(__p) : "memory");   \
    if (sizeof(_T) == 8)                                                                                               \
      asm volatile("ld.global." #hint ".v2.u32 {%0, %1}, [%2];"                                                        \
                   : "=r"(__v.__r[0]), "=r"(__v.__r[1]) : "l"(__p) : "memory");                                        \
    if (sizeof(_T) == 16)                                                                                              \
      asm volatile("ld.global." #hint ".v4.u32 {%0, %1, %2, %3}, [%4];"                                                \
                   : "=r"(__v.__r[0]), "=r"(__v.__r[1]), "=r"(__v.__r[2]), "=r"(__v.__r[3]) : "l"(__p) : "memory");    \
    return __heddle::__from_bits<_T>(__v);                                                                             \
  }
#define __HEDDLE_STORE(hint)                                                                                           \
  template <class _T>                                                                                                  \
  __HEDDLE_DEVICE __HEDDLE_IF_ALIGNED(_T, void) __st##hint(_T *__p, typename __heddle::__same<_T>::__type __value) {   \
    __heddle::__bits __v = __heddle::__to_bits(__value);                                                               \
    if (sizeof(_T) == 1) asm volatile("st.global." #hint ".u8 [%0], %1;" ::"l"(__p), "h"(__v.__h) : "memory");         \
    if (sizeof(_T) == 2) asm volatile("st.global." #hint ".u16 [%0], %1;" ::"l"(__p), "h"(__v.__h) : "memory");        \
    if (sizeof(_T) == 4) asm volatile("st.global." #hint ".u32 [%0], %1;" ::"l"(__p), "r"(__v.__r[0]) : "memory");     \
    if (sizeof(_T) == 8)                                                                                               \
      asm volatile("st.global." #hint ".v2.u32 [%0], {%1, %2};" ::"l"(__p), "r"(__v.__r[0]), "r"(__v.__r[1])           \
                   : "memory");                                                                                        \
    if (sizeof(_T) == 16)                                                                                              \
      asm volatile("st.global." #hint ".v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__p), "r"(__v.__r[0]), "r"(__v.__r[1]),  \
                   "r"(__v.__r[2]), "r"(__v.__r[3]) : "memory");                                                       \
  }

__HEDDLE_LOAD(ca)
__HEDDLE_LOAD(cg)
__HEDDLE_LOAD(cs)
__HEDDLE_LOAD(cv)
__HEDDLE_LOAD(lu)
__HEDDLE_STORE(cg)
__HEDDLE_STORE(cs)
__HEDDLE_STORE(wb)
__HEDDLE_STORE(wt)

// The atomics of sm_90: sums of vectors, and exchanges of 16 bytes. Clang's sums state no effect on memory, and so
// vanish where their result is not used. `enable_if` puts these ahead of them.
#define __HEDDLE_PREFERRED __attribute__((enable_if(true, "")))
#define __HEDDLE_IF_WIDE(_T) typename __heddle::__only_if<sizeof(_T) == 16 && alignof(_T) >= 16, _T>::__type
#define __HEDDLE_WIDE_ATOMICS(suffix, scope)                                                                           \
  __HEDDLE_DEVICE float2 atomicAdd##suffix(float2 *__p, float2 __v) __HEDDLE_PREFERRED {                               \
    asm volatile("atom" scope ".global.add.v2.f32 {%0, %1}, [%2], {%0, %1};"                                           \
                 : "+f"(__v.x), "+f"(__v.y) : "l"(__p) : "memory");                                                    \
    return __v;                                                                                                        \
  }                                                                                                                    \
  __HEDDLE_DEVICE float4 atomicAdd##suffix(float4 *__p, float4 __v) __HEDDLE_PREFERRED {                               \
    asm volatile("atom" scope ".global.add.v4.f32 {%0, %1, %2, %3}, [%4], {%0, %1, %2, %3};"                           \
                 : "+f"(__v.x), "+f"(__v.y), "+f"(__v.z), "+f"(__v.w) : "l"(__p) : "memory");                          \
    return __v;                                                                                                        \
  }                                                                                                                    \
  template <class _T> __HEDDLE_DEVICE __HEDDLE_IF_WIDE(_T) atomicExch##suffix(_T *__p, _T __value) {                   \
    __heddle::__bits __v = __heddle::__to_bits(__value);                                                               \
    asm volatile("{ .reg .b128 v; mov.b128 v, {%0, %1}; atom" scope ".exch.b128 v, [%2], v; mov.b128 {%0, %1}, v; }"   \
                 : "+l"(__v.__l[0]), "+l"(__v.__l[1]) : "l"(__p) : "memory");                                          \
    return __heddle::__from_bits<_T>(__v);                                                                             \
  }                                                                                                                    \
  template <class _T> __HEDDLE_DEVICE __HEDDLE_IF_WIDE(_T) atomicCAS##suffix(_T *__p, _T __expected, _T __value) {     \
    __heddle::__bits __e = __heddle::__to_bits(__expected);                                                            \
    __heddle::__bits __v = __heddle::__to_bits(__value);                                                               \
    asm volatile("{ .reg .b128 e, v; mov.b128 e, {%3, %4}; mov.b128 v, {%0, %1}; "                                     \
                 "atom" scope ".cas.b128 v, [%2], e, v; mov.b128 {%0, %1}, v; }"                                       \
                 : "+l"(__v.__l[0]), "+l"(__v.__l[1]) : "l"(__p), "l"(__e.__l[0]), "l"(__e.__l[1]) : "memory");        \
    return __heddle::__from_bits<_T>(__v);                                                                             \
  }

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__HEDDLE_WIDE_ATOMICS(, "")
__HEDDLE_WIDE_ATOMICS(_block, ".cta")
__HEDDLE_WIDE_ATOMICS(_system, ".sys")
#endif

// The arithmetic of sm_100 on pairs of floats.
#define __HEDDLE_PAIR(value) "l"(__builtin_bit_cast(unsigned long long, value))
#define __HEDDLE_PAIR_OPERATION(name, mode)                                                                            \
  __HEDDLE_DEVICE float2 __f##name##2_##mode(float2 __a, float2 __b) {                                                 \
    unsigned long long __r;                                                                                            \
    asm(#name "." #mode ".f32x2 %0, %1, %2;" : "=l"(__r) : __HEDDLE_PAIR(__a), __HEDDLE_PAIR(__b));                    \
    return __builtin_bit_cast(float2, __r);                                                                            \
  }
#define __HEDDLE_PAIR_ARITHMETIC(mode)                                                                                 \
  __HEDDLE_PAIR_OPERATION(add, mode)                                                                                   \
  __HEDDLE_PAIR_OPERATION(mul, mode)                                                                                   \
  __HEDDLE_DEVICE float2 __ffma2_##mode(float2 __a, float2 __b, float2 __c) {                                          \
    unsigned long long __r;                                                                                            \
    asm("fma." #mode ".f32x2 %0, %1, %2, %3;"                                                                          \
        : "=l"(__r) : __HEDDLE_PAIR(__a), __HEDDLE_PAIR(__b), __HEDDLE_PAIR(__c));                                     \
    return __builtin_bit_cast(float2, __r);                                                                            \
  }

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 1000
__HEDDLE_PAIR_ARITHMETIC(rn)
__HEDDLE_PAIR_ARITHMETIC(rz)
__HEDDLE_PAIR_ARITHMETIC(ru)
__HEDDLE_PAIR_ARITHMETIC(rd)
#endif

__HEDDLE_DEVICE float __tanhf(float __x) __HEDDLE_PREFERRED { return __heddle_tanhf(__x); }

// nvcc's atomic built-ins. Each keeps its order, and has the widest scope whichever is asked for.
#define __CUDACC_DEVICE_ATOMIC_BUILTINS__ 1
enum {
  __NV_ATOMIC_RELAXED = __ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME = __ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE = __ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE = __ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL = __ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST = __ATOMIC_SEQ_CST
};
enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};
#define __nv_atomic_load(p, result, order, ...) __atomic_load(p, result, order)
#define __nv_atomic_load_n(p, order, ...) __atomic_load_n(p, order)
#define __nv_atomic_store(p, value, order, ...) __atomic_store(p, value, order)
#define __nv_atomic_store_n(p, value, order, ...) __atomic_store_n(p, value, order)
#define __nv_atomic_exchange(p, value, result, order, ...) __atomic_exchange(p, value, result, order)
#define __nv_atomic_exchange_n(p, value, order, ...) __atomic_exchange_n(p, value, order)
#define __nv_atomic_compare_exchange(p, expected, value, weak, success, failure, ...)                                  \
  __atomic_compare_exchange(p, expected, value, weak, success, failure)
#define __nv_atomic_compare_exchange_n(p, expected, value, weak, success, failure, ...)                                \
  __atomic_compare_exchange_n(p, expected, value, weak, success, failure)
#define __nv_atomic_thread_fence(order, ...) __atomic_thread_fence(order)
#define __nv_atomic_fetch_add(p, value, order, ...) __atomic_fetch_add(p, value, order)
#define __nv_atomic_fetch_sub(p, value, order, ...) __atomic_fetch_sub(p, value, order)
#define __nv_atomic_fetch_and(p, value, order, ...) __atomic_fetch_and(p, value, order)
#define __nv_atomic_fetch_or(p, value, order, ...) __atomic_fetch_or(p, value, order)
#define __nv_atomic_fetch_xor(p, value, order, ...) __atomic_fetch_xor(p, value, order)
#define __nv_atomic_fetch_min(p, value, order, ...) __atomic_fetch_min(p, value, order)
#define __nv_atomic_fetch_max(p, value, order, ...) __atomic_fetch_max(p, value, order)
#define __nv_atomic_add(...) ((void)__nv_atomic_fetch_add(__VA_ARGS__))
#define __nv_atomic_sub(...) ((void)__nv_atomic_fetch_sub(__VA_ARGS__))
#define __nv_atomic_and(...) ((void)__nv_atomic_fetch_and(__VA_ARGS__))
#define __nv_atomic_or(...) ((void)__nv_atomic_fetch_or(__VA_ARGS__))
#define __nv_atomic_xor(...) ((void)__nv_atomic_fetch_xor(__VA_ARGS__))
#define __nv_atomic_min(...) ((void)__nv_atomic_fetch_min(__VA_ARGS__))
#define __nv_atomic_max(...) ((void)__nv_atomic_fetch_max(__VA_ARGS__))
