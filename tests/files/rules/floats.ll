; flags: --passes gvn,dce --emit llvm
; counts: rule.fneg-twice
; has: ret float %p0
define float @fneg_twice(float %f) {
  %t1 = fneg float %f
  %t2 = fneg float %t1
  ret float %t2
}

; ---
; counts: rule.fabs-ignores-sign
; has: call float @llvm.fabs.f32(float %p0)
declare float @llvm.fabs.f32(float)
define float @fabs_ignores_sign(float %f) {
  %t1 = fneg float %f
  %t2 = call float @llvm.fabs.f32(float %t1)
  ret float %t2
}

; ---
; counts: rule.fcmp-constant
; has: ret i1 true
define i1 @fcmp_constant(float %f, float %g) {
  %t1 = fcmp true float %f, %g
  ret i1 %t1
}

; ---
; counts: rule.narrow-fcmp
; has: fcmp olt float %p0, 0.5
define i1 @narrow_fcmp(float %f) {
  %t1 = fpext float %f to double
  %t2 = fcmp olt double %t1, 0.5
  ret i1 %t2
}

; ---
; counts: rule.fadd-zero
; has: ret float %p0
define float @fadd_zero(float %f) {
  %t1 = fadd float %f, -0.0
  ret float %t1
}

; ---
; counts: rule.fmul-one
; has: ret float %p0
define float @fmul_one(float %f) {
  %t1 = fmul float %f, 1.0
  ret float %t1
}

; ---
; counts: rule.fmul-minus-one
; has: fneg float %p0
define float @fmul_minus_one(float %f) {
  %t1 = fmul float %f, -1.0
  ret float %t1
}

; ---
; counts: rule.fmul-zero
; has: ret float 0.0
define float @fmul_zero(float %f) {
  %t1 = fmul nnan nsz float %f, 0.0
  ret float %t1
}

; ---
; counts: rule.fdiv-by-reciprocal
; has: fmul float %p0, 0.25
define float @fdiv_by_reciprocal(float %f) {
  %t1 = fdiv float %f, 4.0
  ret float %t1
}
