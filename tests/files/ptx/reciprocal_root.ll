; flags: --prec-div off --prec-sqrt off
; has: rsqrt.approx.f32
; lacks: rcp
; run: -- f32:1=4
; gives: buffer 0 = 0.5
declare float @llvm.nvvm.sqrt.approx.f(float)
define ptx_kernel void @approximate(ptr %p) {
  %x = load float, ptr %p
  %root = call float @llvm.nvvm.sqrt.approx.f(float %x)
  %inverse = fdiv float 1.0, %root
  store float %inverse, ptr %p
  ret void
}

; ---
; An exact root stays one.
; flags: --prec-div off
; has: sqrt.rn.f32
; lacks: rsqrt
; run: -- f32:1=4
; gives: buffer 0 = 0.5
declare float @llvm.sqrt.f32(float)
define ptx_kernel void @exact(ptr %p) {
  %x = load float, ptr %p
  %root = call float @llvm.sqrt.f32(float %x)
  %inverse = fdiv float 1.0, %root
  store float %inverse, ptr %p
  ret void
}
