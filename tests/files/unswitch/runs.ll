; flags: --passes loop-simplify,unswitch
; Each side has its loop, and both reach the exit with their own result.
; run: -- u32:1 i32=4 i32=0
; gives: buffer 0 = 7
; run: -- u32:1 i32=4 i32=1
; gives: buffer 0 = 27
; counts: unswitch.loops
define ptx_kernel void @sides(ptr %out, i32 %n, i32 %mode) {
entry:
  %chosen = icmp ne i32 %mode, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %new, %latch ]
  br i1 %chosen, label %twice, label %latch
twice:
  %doubled = shl i32 %sum, 1
  br label %latch
latch:
  %base = phi i32 [ %sum, %loop ], [ %doubled, %twice ]
  %new = add i32 %base, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; A test that leaves the loop is still made only after the stores ahead of it.
; run: -- u32:3 i32=3 i32=0
; gives: buffer 0 = 5 5 5
; run: -- u32:3 i32=3 i32=1
; gives: buffer 0 = 5 0 0
; counts: unswitch.loops
define ptx_kernel void @leaves(ptr %out, i32 %n, i32 %mode) {
entry:
  %stops = icmp ne i32 %mode, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %cell = getelementptr i32, ptr %out, i32 %i
  store i32 5, ptr %cell
  br i1 %stops, label %end, label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
