; flags: --passes sink
; Arithmetic moves into the branch that uses it. A load does not pass a store, nor a vote a branch.
; run: --block 2 -- i32:2=3
; gives: buffer 0 = 24 1
; counts: sink.moved
define ptx_kernel void @moves(ptr %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr %out, i32 %tid
  %old = load i32, ptr %own
  %scaled = mul i32 %old, 7
  %present = call i32 @llvm.nvvm.activemask()
  store i32 1, ptr %own
  %first = icmp eq i32 %tid, 0
  br i1 %first, label %use, label %end
use:
  %sum = add i32 %scaled, %present
  store i32 %sum, ptr %own
  br label %end
end:
  ret void
}

; ---
; What moves out of a loop sees the values of the last iteration, and not of the next.
; run: -- i32:1 i32=4
; gives: buffer 0 = 30
define ptx_kernel void @last(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %tens = mul i32 %i, 10
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %tens, ptr %out
  ret void
}
