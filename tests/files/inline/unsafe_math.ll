; flags: -O3
; An exact callee stays exact inside a caller that may approximate.
; has: div.rn.f32
; has: sqrt.rn.f32
; has: div.approx.f32
; lacks: call.uni

define internal float @exact(float %x, float %y) {
  %quotient = fdiv float %x, %y
  %root = call float @llvm.sqrt.f32(float %quotient)
  ret float %root
}

define float @rough(float %x, float %y) "unsafe-fp-math"="true" {
  %root = call float @exact(float %x, float %y)
  %quotient = fdiv float %root, %y
  ret float %quotient
}

declare float @llvm.sqrt.f32(float)

; ---
; The caller's own division may not stand for the callee's equal one.
; has: div.rn.f32

define internal float @exact(float %x, float %y) {
  %quotient = fdiv float %x, %y
  ret float %quotient
}

define float @rough(float %x, float %y, ptr %out) "unsafe-fp-math"="true" {
  %own = fdiv float %x, %y
  store float %own, ptr %out
  %theirs = call float @exact(float %x, float %y)
  ret float %theirs
}
