; Without `gvn`, the analysis finds the ranges by itself: this dividend is short, and so needs no wide product.
; flags: --passes division,dce --emit llvm
; counts: division.rewritten
; has: mul i32 %v1, 171
define i32 @short_dividend(i32 %x) {
  %short = and i32 %x, 255
  %quotient = udiv i32 %short, 3
  ret i32 %quotient
}
