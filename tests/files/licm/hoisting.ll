; A load that nothing overwrites, and the work that follows from it.
; flags: --passes licm --set licm.versioning=off --emit llvm
; has: load
; has: udiv
; has: phi
; has: store
define void @f(ptr noalias %p, ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %y = udiv i32 %n, %x
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %y, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; The store may overwrite it.
; unchanged
define void @f(ptr %p, ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; A load and a division that might not have run.
; unchanged
define void @f(ptr noalias %p, ptr %out, i1 %c, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %c, label %then, label %latch
then:
  %x = load i32, ptr %p
  %y = udiv i32 9, %n
  %z = add i32 %x, %y
  store i32 %z, ptr %out
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Another thread may write before the barrier.
; unchanged
declare void @llvm.nvvm.barrier0()

define i32 @f(ptr addrspace(3) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr addrspace(3) %p
  call void @llvm.nvvm.barrier0()
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %x
}
