; The architecture.
; flags: --passes reflect --arch sm_86 --emit llvm
; has: ret i32 860
declare i32 @__nvvm_reflect(ptr)

@name = private constant [12 x i8] c"__CUDA_ARCH\00"

define i32 @f() {
  %r = call i32 @__nvvm_reflect(ptr @name)
  ret i32 %r
}

; ---
; Subnormals are kept by default.
; has: ret i32 0
declare i32 @__nvvm_reflect(ptr)

@name = private constant [11 x i8] c"__CUDA_FTZ\00"

define i32 @f() {
  %r = call i32 @__nvvm_reflect(ptr @name)
  ret i32 %r
}

; ---
; The flag reaches the answer, even without optimisation.
; flags: -O0 --ftz --emit llvm
; has: ret i32 1
declare i32 @__nvvm_reflect(ptr)

@name = private constant [11 x i8] c"__CUDA_FTZ\00"

define i32 @f() {
  %r = call i32 @__nvvm_reflect(ptr @name)
  ret i32 %r
}

; ---
; A question that is no constant has no answer.
; flags: --passes reflect --arch sm_86 --emit llvm
; error: must be a constant string
declare i32 @__nvvm_reflect(ptr)

define i32 @f(ptr %name) {
  %r = call i32 @__nvvm_reflect(ptr %name)
  ret i32 %r
}
