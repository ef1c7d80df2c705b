; Two returns meet in a phi.
; flags: --passes inline --emit llvm
; has: phi i32
; lacks: call
define internal i32 @pick(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %else
then:
  ret i32 %x
else:
  ret i32 2
}

define i32 @f(i1 %c, i32 %x) {
  %r = call i32 @pick(i1 %c, i32 %x)
  ret i32 %r
}

; ---
; The callee writes its own copy of a byval argument.
; has: alloca
; has: llvm.memcpy
; has: store i32 1
; lacks: store i32 1, ptr %p0
; lacks: @change
define internal void @change(ptr byval(i32) %p) {
  store i32 1, ptr %p
  ret void
}

define void @f(ptr %p) {
  call void @change(ptr byval(i32) %p)
  ret void
}

; ---
; noinline is obeyed.
; unchanged
define i32 @one() noinline {
  ret i32 1
}

define i32 @f() {
  %r = call i32 @one()
  ret i32 %r
}

; ---
; Recursion stays a call.
; unchanged
define void @again() {
  call void @again()
  ret void
}

define void @f() {
  call void @again()
  ret void
}

; ---
; A later link may replace a weak function.
; unchanged
define weak i32 @one() {
  ret i32 1
}

define i32 @f() {
  %r = call i32 @one()
  ret i32 %r
}

; ---
; Growth is capped.
; flags: --passes inline --set inline.max-growth=0 --emit llvm
; unchanged
define i32 @one() {
  ret i32 1
}

define i32 @f() {
  %r = call i32 @one()
  ret i32 %r
}
