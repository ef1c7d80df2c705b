; flags: --passes loop-simplify,rotate
; The header runs once more than the body, also where the body never runs.
; run: -- i32:2 i32=0
; gives: buffer 0 = 0 1
; run: -- i32:2 i32=3
; gives: buffer 0 = 6 4
; counts: rotate.loops
define ptx_kernel void @header(ptr %out, i32 %n) {
entry:
  %visits = getelementptr i32, ptr %out, i32 1
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %twice = shl i32 %i, 1
  %old = load i32, ptr %visits
  %new = add i32 %old, 1
  store i32 %new, ptr %visits
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %end
body:
  %next = add i32 %i, 1
  br label %test
end:
  store i32 %twice, ptr %out
  ret void
}

; ---
; A barrier in the header is not copied to where threads could reach the two copies apart.
; run: --block 2 -- i32:2 i32=2
; gives: buffer 0 = 2 2
define ptx_kernel void @barrier(ptr %out, i32 %n) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ], [ %next, %other ]
  call void @llvm.nvvm.barrier0()
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %end
body:
  %next = add i32 %i, 1
  %first = icmp eq i32 %tid, 0
  br i1 %first, label %test, label %other
other:
  br label %test
end:
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %i, ptr %own
  ret void
}
