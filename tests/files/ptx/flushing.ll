; flags: -O3 --arch sm_75 --ftz
; Approximations and `canonicalize` flush a subnormal. Changing its sign does not.
; run: -- u32:5=7 f32=0x00000010 f32=0x80000010
; gives: buffer 0 = 0 0 0 2147483664 16
define ptx_kernel void @subnormal(ptr %out, float %x, float %negative) {
  %plain = call float @llvm.canonicalize.f32(float %x)
  %sine = call afn float @llvm.sin.f32(float %x)
  %tanh = call afn float @llvm.tanh.f32(float %x)
  %negated = fneg float %x
  %size = call float @llvm.fabs.f32(float %negative)
  %v0 = insertelement <5 x float> poison, float %plain, i32 0
  %v1 = insertelement <5 x float> %v0, float %sine, i32 1
  %v2 = insertelement <5 x float> %v1, float %tanh, i32 2
  %v3 = insertelement <5 x float> %v2, float %negated, i32 3
  %v4 = insertelement <5 x float> %v3, float %size, i32 4
  store <5 x float> %v4, ptr %out, align 16
  ret void
}

; ---
; NVVM's own `fabs.ftz` does flush, even a constant.
; run: -- u32:1=7
; gives: buffer 0 = 0
define ptx_kernel void @flushing_magnitude(ptr %out) {
  %size = call float @llvm.nvvm.fabs.ftz.f(float bitcast (i32 16 to float))
  store float %size, ptr %out
  ret void
}

; ---
; Only `float` is flushed, even where the target works on `bfloat` as `float`.
; run: -- u16:1=3
; gives: buffer 0 = 6
define ptx_kernel void @short(ptr %place) {
  %x = load bfloat, ptr %place
  %twice = fadd bfloat %x, %x
  store bfloat %twice, ptr %place
  ret void
}

; ---
; flags: -O3
; PTX's `neg` and `abs` need not keep the bits of a NaN.
; run: -- u32:1 u64:1 f32=0x7FC00005 f64=0xFFF8000000000005
; gives: buffer 0 = 4290772997
; gives: buffer 1 = 9221120237041090565
; lacks: neg.f32
; lacks: abs.f64
define ptx_kernel void @payload(ptr %short, ptr %long, float %x, double %y) {
  %negated = fneg float %x
  store float %negated, ptr %short
  %size = call double @llvm.fabs.f64(double %y)
  %bits = bitcast double %size to i64
  store i64 %bits, ptr %long
  ret void
}
