; flags: --passes gvn,division,gvn,dce --emit llvm
; A dividend below 2^20 needs only a product of floats.
; has: fmul
; lacks: mulhi
define i32 @small(i32 %x, i32 %y) {
  %short = lshr i32 %x, 12
  %q = udiv i32 %short, %y
  ret i32 %q
}

; ---
; The reciprocal is found ahead of the loop, and two divisions share it.
; has: rcp.approx
; has: br label
; has: mulhi
; lacks: udiv
define void @in_loop(ptr %out, i32 %n, i32 %d) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %q = udiv i32 %i, %d
  %r = urem i32 %q, %d
  store volatile i32 %r, ptr %out
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; A lone division with every correction is left to ptxas.
; unchanged
define i32 @lone(i32 %x, i32 %y) {
  %q = udiv i32 %x, %y
  ret i32 %q
}

; ---
; Extended operands need no long path, even where the quotient does not fit 32 bits.
; lacks: sdiv
; run: -- i64:2 i32=-2147483648 i32=-1
; gives: buffer 0 = 2147483648 0
; run: -- i64:2 i32=-7 i32=2
; gives: buffer 0 = -3 -1
define ptx_kernel void @extended(ptr %out, i32 %x, i32 %y) {
  %a = sext i32 %x to i64
  %b = sext i32 %y to i64
  %q = sdiv i64 %a, %b
  %r = srem i64 %a, %b
  store i64 %q, ptr %out
  %second = getelementptr i64, ptr %out, i32 1
  store i64 %r, ptr %second
  ret void
}
