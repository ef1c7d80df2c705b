; The test is copied to guard the entry.
; flags: --passes rotate --emit llvm
; has: icmp slt i32 0, %p0
; has: @use
; has: icmp slt
declare void @use(i32)

define void @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %latch, label %exit
latch:
  call void @use(i32 %i)
  %next = add i32 %i, 1
  br label %loop
exit:
  ret void
}

; ---
; A test larger than the limit is not.
; flags: --passes rotate --set rotate.max-header=0 --emit llvm
; unchanged
declare void @use(i32)

define void @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %latch, label %exit
latch:
  call void @use(i32 %i)
  %next = add i32 %i, 1
  br label %loop
exit:
  ret void
}

; ---
; A barrier is never copied.
; flags: --passes rotate --emit llvm
; unchanged
declare void @use(i32)
declare void @llvm.nvvm.barrier0()

define void @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  call void @llvm.nvvm.barrier0()
  %more = icmp slt i32 %i, %n
  br i1 %more, label %latch, label %exit
latch:
  call void @use(i32 %i)
  %next = add i32 %i, 1
  br label %loop
exit:
  ret void
}
