; Forwarding the store changes an operand of what an earlier sweep saw, and the change carries on down.
; flags: --passes gvn,sroa,gvn-tidy,dce --emit llvm
; has: ret i32 42
define i32 @f() {
  %slot = alloca i32
  store i32 20, ptr %slot
  %x = load i32, ptr %slot
  %y = add i32 %x, 1
  %r = shl i32 %y, 1
  ret i32 %r
}

; ---
; A flag is a promise, so nothing follows from one that is not there.
; flags: --passes gvn-tidy --emit llvm
; unchanged
define i1 @f(i32 %x, i32 %y) {
  %sum = add i32 %x, %y
  %r = icmp slt i32 %x, %sum
  ret i1 %r
}
