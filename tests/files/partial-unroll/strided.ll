; flags: --passes loop-simplify,partial-unroll
; Every remainder; bounds at both ends of the type; steps that are negative, or whose triple wraps.
; run: -- u32:1 u32:2=1,2 i32=0 i32=-5 i32=3
; gives: buffer 0 = 1
; run: -- u32:1 u32:2=1,2 i32=0 i32=3 i32=3
; gives: buffer 0 = 1
; run: -- u32:1 u32:2=1,2 i32=0 i32=4 i32=3
; gives: buffer 0 = 5
; run: -- u32:1 u32:2=1,2 i32=0 i32=7 i32=3
; gives: buffer 0 = 16
; run: -- u32:1 u32:2=1,2 i32=0 i32=10 i32=3
; gives: buffer 0 = 50
; run: -- u32:1 u32:2=1,2 i32=0 i32=12 i32=3
; gives: buffer 0 = 50
; run: -- u32:1 u32:2=1,2 i32=0 i32=13 i32=3
; gives: buffer 0 = 151
; run: -- u32:1 u32:2=1,2 i32=0 i32=25 i32=3
; gives: buffer 0 = 12301
; run: -- u32:1 u32:2=1,2 i32=-2147483648 i32=-2147483643 i32=3
; gives: buffer 0 = 5
; run: -- u32:1 u32:2=1,2 i32=-2147483648 i32=-2147483634 i32=3
; gives: buffer 0 = 151
; run: -- u32:1 u32:2=1,2 i32=2147483628 i32=2147483646 i32=3
; gives: buffer 0 = 455
; run: -- u32:1 u32:2=1,2 i32=-2147483644 i32=0 i32=-1
; gives: buffer 0 = 151
; run: -- u32:1 u32:2=1,2 i32=-2147483648 i32=-715827877 i32=1431655767
; gives: buffer 0 = 5
; run: -- u32:1 u32:2=1,2 i32=-2147483647 i32=1073741824 i32=1073741824
; gives: buffer 0 = 26
; counts: partial-unroll.strided
define ptx_kernel void @signed(ptr %out, ptr %weight, i32 %from, i32 %n, i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %low = and i32 %i, 1
  %cell = getelementptr i32, ptr %weight, i32 %low
  %term = load i32, ptr %cell
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %term
  %next = add i32 %i, %step
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; The same as unsigned numbers, with a bound that counts.
; run: -- u32:1 u32:2=1,2 i32=0 i32=0 i32=3
; gives: buffer 0 = 1
; run: -- u32:1 u32:2=1,2 i32=0 i32=5 i32=3
; gives: buffer 0 = 5
; run: -- u32:1 u32:2=1,2 i32=0 i32=9 i32=3
; gives: buffer 0 = 50
; run: -- u32:1 u32:2=1,2 i32=0 i32=12 i32=3
; gives: buffer 0 = 151
; run: -- u32:1 u32:2=1,2 i32=0 i32=24 i32=3
; gives: buffer 0 = 12301
; run: -- u32:1 u32:2=1,2 i32=-20 i32=-5 i32=3
; gives: buffer 0 = 455
; run: -- u32:1 u32:2=1,2 i32=3 i32=10 i32=-1
; gives: buffer 0 = 70
; run: -- u32:1 u32:2=1,2 i32=0 i32=1431655770 i32=1431655767
; gives: buffer 0 = 5
; counts: partial-unroll.strided
define ptx_kernel void @unsigned(ptr %out, ptr %weight, i32 %from, i32 %n, i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %low = and i32 %i, 1
  %cell = getelementptr i32, ptr %weight, i32 %low
  %term = load i32, ptr %cell
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %term
  %next = add i32 %i, %step
  %more = icmp ule i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; No load could pass the store before it, so copies would gain nothing.
; flags: --passes partial-unroll --emit llvm
; unchanged
define ptx_kernel void @in_place(ptr %row, i32 %n, i32 %step) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %cell = getelementptr i32, ptr %row, i32 %i
  %old = load i32, ptr %cell
  %new = add i32 %old, 1
  store i32 %new, ptr %cell
  %next = add i32 %i, %step
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
