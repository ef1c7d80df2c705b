; flags: --passes scalarize,gvn,dce --emit llvm
; Operands that fit one word take the hardware's division, and others a loop.
; has: udiv i64
; has: phi i64
; lacks: udiv i128

define void @divide(ptr %p, ptr %q) {
  %x = load i128, ptr %p
  %y = load i128, ptr %q
  %quotient = udiv i128 %x, %y
  store i128 %quotient, ptr %p
  ret void
}

; ---
; has: switch i32
; lacks: i72

define i32 @choose(ptr %p) {
entry:
  %x = load i72, ptr %p
  switch i72 %x, label %other [ i72 0, label %known
                                i72 -1, label %known ]
known:
  ret i32 1
other:
  ret i32 2
}
