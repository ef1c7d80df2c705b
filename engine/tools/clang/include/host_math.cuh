// The mathematics that nvcc declares for the host as well as for the device.

#pragma clang system_header

#define __HEDDLE_ORDER(Result, Left, Right)                                                                            \
  static inline __host__ Result min(Left __a, Right __b) { return (Result)__a < (Result)__b ? __a : __b; }             \
  static inline __host__ Result max(Left __a, Right __b) { return (Result)__a > (Result)__b ? __a : __b; }
#define __HEDDLE_INTEGER_ORDER(Integer)                                                                                \
  __HEDDLE_ORDER(Integer, Integer, Integer)                                                                            \
  __HEDDLE_ORDER(unsigned Integer, unsigned Integer, unsigned Integer)                                                 \
  __HEDDLE_ORDER(unsigned Integer, Integer, unsigned Integer)                                                          \
  __HEDDLE_ORDER(unsigned Integer, unsigned Integer, Integer)
#define __HEDDLE_FLOAT_ORDER(Result, Left, Right)                                                                      \
  static inline __host__ Result min(Left __a, Right __b) { return __builtin_fmin(__a, __b); }                          \
  static inline __host__ Result max(Left __a, Right __b) { return __builtin_fmax(__a, __b); }

__HEDDLE_INTEGER_ORDER(int)
__HEDDLE_INTEGER_ORDER(long)
__HEDDLE_INTEGER_ORDER(long long)
__HEDDLE_FLOAT_ORDER(float, float, float)
__HEDDLE_FLOAT_ORDER(double, double, double)
__HEDDLE_FLOAT_ORDER(double, float, double)
__HEDDLE_FLOAT_ORDER(double, double, float)

static inline __host__ unsigned umin(unsigned __a, unsigned __b) { return min(__a, __b); }
static inline __host__ unsigned umax(unsigned __a, unsigned __b) { return max(__a, __b); }
static inline __host__ long long llmin(long long __a, long long __b) { return min(__a, __b); }
static inline __host__ long long llmax(long long __a, long long __b) { return max(__a, __b); }
static inline __host__ unsigned long long ullmin(unsigned long long __a, unsigned long long __b) { return min(__a, __b); }
static inline __host__ unsigned long long ullmax(unsigned long long __a, unsigned long long __b) { return max(__a, __b); }
static inline __host__ void sincos(float __x, float *__sine, float *__cosine) { sincosf(__x, __sine, __cosine); }

// nvcc takes this one in a host function that nothing calls, and libraries share their macros for aborting.
static inline __host__ __attribute__((noreturn)) void __trap() { abort(); }

#undef __HEDDLE_ORDER
#undef __HEDDLE_INTEGER_ORDER
#undef __HEDDLE_FLOAT_ORDER
