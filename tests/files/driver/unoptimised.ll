; flags: -O0 --emit llvm
; Only what asks for it is inlined, and only a function that asks __nvvm_reflect is folded.
; has: define i32 @caller(
; has: alloca
; has: call i32 @ordinary(
; has: ret i32 750
; lacks: @eager
; lacks: ret i32 1

@name = private constant [12 x i8] c"__CUDA_ARCH\00"

declare i32 @__nvvm_reflect(ptr)

define i32 @caller(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %loaded = load i32, ptr %slot
  %doubled = call i32 @eager(i32 %loaded)
  %result = call i32 @ordinary(i32 %doubled)
  ret i32 %result
}

define internal i32 @eager(i32 %x) alwaysinline {
  %doubled = add i32 %x, %x
  ret i32 %doubled
}

define internal i32 @ordinary(i32 %x) {
  %arch = call i32 @__nvvm_reflect(ptr @name)
  %is.new = icmp uge i32 %arch, 900
  br i1 %is.new, label %new, label %old
new:
  ret i32 1
old:
  ret i32 %arch
}
