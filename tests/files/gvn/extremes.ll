; Every number is at least the least.
; flags: --passes gvn,dce --emit llvm
; has: ret i1 true
define i1 @f(i64 %x) {
  %r = icmp sge i64 %x, -9223372036854775808
  ret i1 %r
}

; ---
; And none is above the greatest.
; has: ret i1 false
define i1 @f(i64 %x) {
  %r = icmp sgt i64 %x, 9223372036854775807
  ret i1 %r
}
