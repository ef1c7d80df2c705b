; flags: --passes inline
; A callee works on a copy of a byval argument, and each of its returns reaches the caller.
; run: -- i32:3 i32=5
; gives: buffer 0 = 6 5 6
; run: -- i32:3 i32=-5
; gives: buffer 0 = 0 -5 0
; counts: inline.calls
define internal i32 @bumped(ptr byval(i32) %copy) {
  %old = load i32, ptr %copy
  %new = add i32 %old, 1
  store i32 %new, ptr %copy
  %negative = icmp slt i32 %new, 0
  br i1 %negative, label %early, label %late
early:
  ret i32 0
late:
  ret i32 %new
}
define ptx_kernel void @by_value(ptr %out, i32 %x) {
  %object = alloca i32
  store i32 %x, ptr %object
  %first = call i32 @bumped(ptr byval(i32) %object)
  %kept = load i32, ptr %object
  %second = call i32 @bumped(ptr byval(i32) %object)
  store i32 %first, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %kept, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %second, ptr %out2
  ret void
}

; ---
; The promise of noalias holds within one call, and not between two.
; flags: --passes inline,gvn-memory,dse
; run: -- i32:1=1 i32:1=10
; gives: buffer 0 = 13
; gives: buffer 1 = 12
define internal void @step(ptr noalias %to, ptr noalias %from) {
  %old = load i32, ptr %from
  %new = add i32 %old, 1
  store i32 %new, ptr %to
  ret void
}
define ptx_kernel void @swapped(ptr %a, ptr %b) {
  call void @step(ptr %a, ptr %b)
  call void @step(ptr %b, ptr %a)
  call void @step(ptr %a, ptr %b)
  ret void
}

; ---
; Each level of a recursion has its own stack object, and callers that disagree fix no argument.
; run: -- i32:1
; gives: buffer 0 = 24
define internal i32 @factorial(i32 %n) {
  %kept = alloca i32
  store volatile i32 %n, ptr %kept
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %step
base:
  ret i32 1
step:
  %less = sub i32 %n, 1
  %inner = call i32 @factorial(i32 %less)
  %mine = load volatile i32, ptr %kept
  %product = mul i32 %inner, %mine
  ret i32 %product
}
define ptx_kernel void @recursive(ptr %out) {
  %result = call i32 @factorial(i32 4)
  store i32 %result, ptr %out
  ret void
}
