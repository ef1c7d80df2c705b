; Unused loads and a cycle of phis go.
; flags: --passes dce --emit llvm
; has: icmp slt
; lacks: load
; lacks: mul
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s = phi i32 [ 1, %entry ], [ %t, %loop ]
  %x = load i32, ptr %p
  %t = mul i32 %s, %x
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Effects stay, though nothing uses their results.
; unchanged
declare void @llvm.nvvm.barrier0()
declare void @opaque()

define void @f(ptr %p) {
  %a = load volatile i32, ptr %p
  %b = atomicrmw add ptr %p, i32 1 monotonic
  call void @llvm.nvvm.barrier0()
  call void @opaque()
  store i32 1, ptr %p
  ret void
}
