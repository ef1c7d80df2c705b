; flags: --arch sm_100 --fp-contract on
; Only what may be contracted is left without a rounding.
; has: mul.f32x2
; has: sub.rn.f32x2
; run: -- f32:2=2,3 f32:2=5,7
; gives: buffer 0 = 5 14
define ptx_kernel void @lanes(ptr %out, ptr %in) {
  %x = load <2 x float>, ptr %in, align 8
  %y = load <2 x float>, ptr %out, align 8
  %product = fmul contract <2 x float> %x, %y
  %result = fsub <2 x float> %product, %x
  store <2 x float> %result, ptr %out, align 8
  ret void
}

; ---
; A product that a lone sum uses becomes an `fma`.
; lacks: f32x2
; run: -- f32:2=2,3 f32:2=5,7
; gives: buffer 0 = 31 3
define ptx_kernel void @dot(ptr %out, ptr %in) {
  %x = load <2 x float>, ptr %in, align 8
  %y = load <2 x float>, ptr %out, align 8
  %product = fmul contract <2 x float> %x, %y
  %low = extractelement <2 x float> %product, i32 0
  %high = extractelement <2 x float> %product, i32 1
  %sum = fadd contract float %low, %high
  store float %sum, ptr %out
  ret void
}

; ---
; flags: --arch sm_90
; lacks: f32x2
; run: -- f32:2=2,3 f32:2=5,7
; gives: buffer 0 = 5 14
define ptx_kernel void @older(ptr %out, ptr %in) {
  %x = load <2 x float>, ptr %in, align 8
  %y = load <2 x float>, ptr %out, align 8
  %product = fmul contract <2 x float> %x, %y
  %result = fsub <2 x float> %product, %x
  store <2 x float> %result, ptr %out, align 8
  ret void
}
