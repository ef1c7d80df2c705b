; flags: --passes loop-simplify
; Two ways in and two ways back keep their own values, and an exit is shared with a path around the loop.
; run: --block 3 -- i32:3
; gives: buffer 0 = -1 30 26
define ptx_kernel void @edges(ptr %out) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  switch i32 %tid, label %end [ i32 1, label %loop i32 2, label %side ]
side:
  br label %loop
loop:
  %x = phi i32 [ 3, %entry ], [ 12, %side ], [ %doubled, %odd ], [ %bumped, %even ]
  %bit = trunc i32 %x to i1
  %doubled = shl i32 %x, 1
  %bumped = add i32 %x, 1
  br i1 %bit, label %odd, label %even
odd:
  br label %loop
even:
  %large = icmp sgt i32 %x, 20
  br i1 %large, label %end, label %loop
end:
  %result = phi i32 [ -1, %entry ], [ %x, %even ]
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %result, ptr %own
  ret void
}
