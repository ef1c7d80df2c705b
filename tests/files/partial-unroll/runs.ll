; flags: --passes loop-simplify,partial-unroll
; Every remainder is done, and a loop that tests at its bottom runs once for any bound.
; run: -- u32:1 i32=-2147483648
; gives: buffer 0 = 1
; run: -- u32:1 i32=2
; gives: buffer 0 = 1
; run: -- u32:1 i32=8
; gives: buffer 0 = 1636
; run: -- u32:1 i32=9
; gives: buffer 0 = 4916
; run: -- u32:1 i32=10
; gives: buffer 0 = 14757
; run: -- u32:1 i32=20
; gives: buffer 0 = 871696090
; counts: partial-unroll.loops
define ptx_kernel void @remainders(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %i
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; The test for a whole round must not overflow near the end of the range.
; run: -- u32:1 i32=2147483641 i32=2147483647
; gives: buffer 0 = 2147483567
; run: -- u32:1 i32=2147483607 i32=2147483646
; gives: buffer 0 = 3278756012
; run: -- u32:1 i32=-2147483647 i32=-2147483642
; gives: buffer 0 = 2147483671
define ptx_kernel void @near_the_end(ptr %out, i32 %from, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %i
  %next = add nsw i32 %i, 2
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; A narrow counter goes all the way round.
; run: -- u32:1 u8=7
; gives: buffer 0 = 1525894528
define ptx_kernel void @whole_turn(ptr %out, i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %n, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %term = zext i8 %i to i32
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %term
  %next = add i8 %i, 1
  %more = icmp ne i8 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}
