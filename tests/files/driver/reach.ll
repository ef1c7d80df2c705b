; flags: --emit llvm
; A function that only a table names stays, and so does a cycle. What nothing names is not even compiled.
; has: @table =
; has: define internal i32 @even(
; has: call i32 @odd(
; has: define internal i32 @odd(
; lacks: @unused

@table = addrspace(1) global [1 x ptr] [ptr @even]
@unused_variable = internal addrspace(1) global i32 1

define internal i32 @even(i32 %n) {
  %result = call i32 @odd(i32 %n)
  ret i32 %result
}

define internal i32 @odd(i32 %n) {
  %result = call i32 @even(i32 %n)
  ret i32 %result
}

define internal void @unused(ptr %p) {
  store atomic i256 1, ptr %p monotonic, align 32
  ret void
}

; ---
; --verify-each does look at it.
; error: %late

define internal i32 @unused(i32 %x) {
  %early = add i32 %late, 1
  %late = add i32 %x, 1
  ret i32 %early
}
