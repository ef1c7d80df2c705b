; A 64-bit counter that ends at a negative constant.
; flags: --passes unroll --emit llvm
; has: @use(i32 1)
; has: @use(i32 0)
; lacks: @use(i32 -1)
; lacks: br i1
declare void @use(i32)

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %loop ]
  %x = trunc i64 %i to i32
  call void @use(i32 %x)
  %next = add nsw i64 %i, -1
  %more = icmp slt i64 -1, %next
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; A counter that doubles has no steady pace, so a far bound does not end the count.
; flags: --passes loop-simplify,unroll --emit llvm
; has: @use(i32 1073741824)
; lacks: phi
declare void @use(i32)
define void @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  call void @use(i32 %i)
  %next = shl i32 %i, 1
  %more = icmp ult i32 %next, 2000000000
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
