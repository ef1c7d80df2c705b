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

; ---
; An approximate callee stays so inside an exact caller, and a dump says it of each instruction.
; flags: -O3 --emit llvm
; has: fdiv afn float
; has: call afn float @llvm.sin.f32
; has: fdiv float
; lacks: unsafe-fp-math

define internal float @rough(float %x, float %y) "unsafe-fp-math"="true" {
  %quotient = fdiv float %x, %y
  %sine = call float @llvm.sin.f32(float %quotient)
  ret float %sine
}

define float @exact(float %x, float %y) {
  %sine = call float @rough(float %x, float %y)
  %quotient = fdiv float %sine, %y
  ret float %quotient
}

define float @exported(float %x) "unsafe-fp-math"="true" {
  ret float %x
}
