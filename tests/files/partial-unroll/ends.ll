; flags: --passes loop-simplify,partial-unroll,gvn
; The step after the last trip overflows, so the new test must not look at it.
; run: --max-steps 100000 -- i32:1
; gives: buffer 0 = -2048
; counts: partial-unroll.loops
define ptx_kernel void @to_the_greatest(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 2147481600, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %less, %loop ]
  %less = sub i32 %sum, 1
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %i, 2147483647
  br i1 %again, label %loop, label %end
end:
  store i32 %less, ptr %out
  ret void
}

; ---
; run: --max-steps 100000 -- i32:1
; gives: buffer 0 = 2048
; counts: partial-unroll.loops
define ptx_kernel void @to_the_least(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [ -9223372036854771714, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, 1
  %next = add nsw i64 %i, -2
  %again = icmp ne i64 %i, -9223372036854775808
  br i1 %again, label %loop, label %end
end:
  store i32 %more, ptr %out
  ret void
}

; ---
; run: --max-steps 100000 -- i32:1 u32=4294967289
; gives: buffer 0 = 7
; run: --max-steps 100000 -- i32:1 u32=4294967290
; gives: buffer 0 = 6
; counts: partial-unroll.loops
define ptx_kernel void @to_all_ones_in_threes(ptr %out, i32 %start) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %start, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, 1
  %next = add nuw i32 %i, 1
  %again = icmp ult i32 %i, -1
  br i1 %again, label %loop, label %end, !llvm.loop !0
end:
  store i32 %more, ptr %out
  ret void
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 3}

; ---
; flags: --passes loop-simplify,partial-unroll,gvn,simplify-cfg --emit llvm
; All 2^32 trips leave one over in threes, so the loop for the remainder stays.
; has: icmp ne i32
; has: icmp ne i32
define void @every_number(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %out
  %next = add i32 %i, 1
  %again = icmp ne i32 %next, 0
  br i1 %again, label %loop, label %end, !llvm.loop !0
end:
  ret void
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 3}
