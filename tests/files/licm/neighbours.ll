; The second loop's bound comes out of the first, and both are versioned.
; flags: --passes licm --emit llvm
; has: llvm.smin
; has: llvm.smin
define ptx_kernel void @f(ptr %p, ptr %out, ptr noalias %counts, i32 %n) {
entry:
  br label %first
first:
  %k = phi i32 [ 0, %entry ], [ %k1, %first ]
  %y = load i32, ptr %p
  %to = getelementptr i32, ptr %out, i32 %k
  store i32 %y, ptr %to
  %from = getelementptr i32, ptr %counts, i32 %k
  %count = load i32, ptr %from
  %k1 = add nsw i32 %k, 1
  %on = icmp slt i32 %k1, %n
  br i1 %on, label %first, label %between
between:
  br label %loop
loop:
  %i = phi i32 [ 0, %between ], [ %next, %loop ]
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; A promoted loop leaves two loops at once. Its exit keeps the store when an earlier loop is versioned.
; has: llvm.smin
; has: store i32
; has: store i32
; has: load i32, ptr %p2
; has: store i32
; has: ret void
; has: store i32
define ptx_kernel void @f(ptr %p, ptr %out, ptr noalias %sum, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  br label %outer
outer:
  br label %inner
inner:
  %k = phi i32 [ 0, %outer ], [ %k1, %step ]
  %s = load i32, ptr %sum
  %t = add i32 %s, %k
  store i32 %t, ptr %sum
  %done = icmp sgt i32 %t, 99
  br i1 %done, label %end, label %step
step:
  %k1 = add i32 %k, 1
  %on = icmp slt i32 %k1, %n
  br i1 %on, label %inner, label %round
round:
  br label %outer
end:
  ret void
}
