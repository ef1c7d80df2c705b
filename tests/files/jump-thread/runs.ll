; flags: --passes jump-thread
; An edge that skips a block still brings its own values to the phis behind it.
; run: -- i32:1 i32=1 bool=0
; gives: buffer 0 = 10
; run: -- i32:1 i32=2 bool=1
; gives: buffer 0 = 20
; run: -- i32:1 i32=2 bool=0
; gives: buffer 0 = -1
; counts: jump-thread.edges
define ptx_kernel void @values(ptr %out, i32 %x, i1 %open) {
entry:
  %is.one = icmp eq i32 %x, 1
  br i1 %is.one, label %known, label %test
known:
  br label %test
test:
  %takes = phi i1 [ true, %known ], [ %open, %entry ]
  %value = phi i32 [ 10, %known ], [ 20, %entry ]
  br i1 %takes, label %end, label %other
other:
  br label %end
end:
  %result = phi i32 [ %value, %test ], [ -1, %other ]
  store i32 %result, ptr %out
  ret void
}

; ---
; A barrier is not copied onto edges that threads take apart.
; run: --block 2 -- i32:2=9
; gives: buffer 0 = 1 9
define ptx_kernel void @barrier(ptr %out) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = icmp eq i32 %tid, 0
  br i1 %first, label %side, label %test
side:
  br label %test
test:
  %takes = phi i1 [ true, %side ], [ false, %entry ]
  call void @llvm.nvvm.barrier0()
  br i1 %takes, label %write, label %end
write:
  store i32 1, ptr %out
  br label %end
end:
  ret void
}
