; flags: --passes loop-simplify,licm
; The overlap check covers all that a pointer sweeps, from its first element to its last.
; run: -- i32:4=2 i32:1=2 i32=4
; gives: buffer 0 = 8 8 8 8
; run: -- i32:4=2 ptr=0 i32=4
; gives: buffer 0 = 8 512 512 512
; run: -- i32:4=2 ptr=0+8 i32=4
; gives: buffer 0 = 8 8 8 512
; counts: licm.versioned
define ptx_kernel void @upward(ptr %out, ptr %step, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %amount = load i32, ptr %step
  %square = mul i32 %amount, %amount
  %cube = mul i32 %square, %amount
  %wide = sext i32 %i to i64
  %cell = getelementptr inbounds i32, ptr %out, i64 %wide
  store i32 %cube, ptr %cell
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; The same for a negative stride.
; run: -- i32:4=2 ptr=0+12 i32=4
; gives: buffer 0 = 512 512 512 8
; run: -- i32:4=2 ptr=0+4 i32=4
; gives: buffer 0 = 512 8 8 8
define ptx_kernel void @downward(ptr %out, ptr %step, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %amount = load i32, ptr %step
  %square = mul i32 %amount, %amount
  %cube = mul i32 %square, %amount
  %wide = sext i32 %i to i64
  %back = sub nsw i64 3, %wide
  %cell = getelementptr inbounds i32, ptr %out, i64 %back
  store i32 %cube, ptr %cell
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; A load that might not run stays, and promotion adds no store to a path without one.
; run: -- null null i32=3 i32=9
; run: -- i32:1=1 i32:1=5 i32=3 i32=1
; gives: buffer 0 = 11
define ptx_kernel void @guarded(ptr noalias %sum, ptr noalias %in, i32 %n, i32 %from) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %takes = icmp sge i32 %i, %from
  br i1 %takes, label %body, label %latch
body:
  %term = load i32, ptr %in
  %old = load i32, ptr %sum
  %new = add i32 %old, %term
  store i32 %new, ptr %sum
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; A promoted location is written back at every exit.
; run: -- i32:1=1 i32=3
; gives: buffer 0 = 8
; run: -- i32:1=1 i32=30
; gives: buffer 0 = 32
; counts: licm.promoted
define ptx_kernel void @exits(ptr %cell, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %old = load i32, ptr %cell
  %new = shl i32 %old, 1
  store i32 %new, ptr %cell
  %large = icmp sgt i32 %new, 20
  br i1 %large, label %early, label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
early:
  ret void
end:
  ret void
}

; ---
; A load stays behind a barrier, and the loop is not versioned on pointers that differ between threads.
; run: --block 2 -- i32:2=1,2 i32=3
; gives: buffer 0 = 20 12
define ptx_kernel void @together(ptr %cells, i32 %n) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr i32, ptr %cells, i32 %tid
  %other = xor i32 %tid, 1
  %theirs = getelementptr i32, ptr %cells, i32 %other
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %seen = load i32, ptr %theirs
  call void @llvm.nvvm.barrier0()
  %twice = shl i32 %seen, 1
  %new = add i32 %twice, %i
  store i32 %new, ptr %mine
  call void @llvm.nvvm.barrier0()
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
