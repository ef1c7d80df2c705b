; A dividend of 32 bits still needs the long path, since the divisor may be small and negative.
; flags: --passes gvn,division --set division.reciprocal=false --emit llvm
; has: udiv i32
; has: sdiv i64
define i64 @f(i32 %x, i64 %y) {
  %wide = zext i32 %x to i64
  %quotient = sdiv i64 %wide, %y
  ret i64 %quotient
}
