; By a constant.
; flags: --passes division --emit llvm
; has: lshr
; lacks: udiv
define i32 @f(i32 %x) {
  %r = udiv i32 %x, 7
  ret i32 %r
}

; ---
; A signed division by a power of two rounds towards zero.
; has: ashr i32 %p0, 31
; has: add
; has: ashr
; lacks: sdiv
define i32 @f(i32 %x) {
  %r = sdiv i32 %x, 8
  ret i32 %r
}

; ---
; A remainder comes from the quotient.
; flags: --passes division --set division.reciprocal=false --emit llvm
; has: sdiv
; has: mul
; has: sub
; lacks: srem
declare void @use(i32)

define void @f(i32 %x, i32 %y) {
  %q = sdiv i32 %x, %y
  %r = srem i32 %x, %y
  call void @use(i32 %q)
  call void @use(i32 %r)
  ret void
}

; ---
; 64 bits get a short path.
; has: br i1
; has: udiv i32
; has: sdiv i64
; has: phi i64
define i64 @f(i64 %x, i64 %y) {
  %r = sdiv i64 %x, %y
  ret i64 %r
}

; ---
; Signed and unsigned share nothing, and there is no factor for zero.
; unchanged
declare void @use(i32)

define void @f(i32 %x, i32 %y) {
  %q = sdiv i32 %x, %y
  %r = urem i32 %x, %y
  %z = udiv i32 %x, 0
  call void @use(i32 %q)
  call void @use(i32 %r)
  call void @use(i32 %z)
  ret void
}
