; flags: --passes inline
; Each function keeps its own treatment of subnormals, even under alwaysinline.
; run: -- u32:2 u32=0x00000010
; gives: buffer 0 = 32 0
define internal float @keeps(float %x) alwaysinline {
  %y = fmul float %x, 2.0
  ret float %y
}
define internal float @flushes(float %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %y = fmul float %x, 2.0
  ret float %y
}
define internal float @only_calls(float %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %y = call float @keeps(float %x)
  ret float %y
}
define ptx_kernel void @both(ptr %out, i32 %bits) {
  %x = bitcast i32 %bits to float
  %kept = call float @only_calls(float %x)
  %flushed = call float @flushes(float %x)
  store float %kept, ptr %out
  %second = getelementptr float, ptr %out, i64 1
  store float %flushed, ptr %second
  ret void
}

; ---
; flags: --passes inline --emit llvm
; A callee that the rule cannot change is inlined.
; lacks: = call
define internal double @wide(double %x, float %y, ptr %to) {
  store float %y, ptr %to
  %z = fmul double %x, 2.0
  ret double %z
}
define double @caller(double %x, float %y, ptr %to) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %z = call double @wide(double %x, float %y, ptr %to)
  ret double %z
}

; ---
; flags: --passes inline --emit llvm --ftz
; So is any where every function flushes.
; lacks: = call
define internal float @plain(float %x) {
  %y = fmul float %x, 2.0
  ret float %y
}
define float @caller(float %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %y = call float @plain(float %x)
  ret float %y
}
