; The check covers the sweep for either sign of stride, and there are two loops.
; flags: --passes licm --emit llvm
; has: min.i64
; has: max.i64
; has: br i1
; has: store
; has: store
define ptx_kernel void @f(ptr %p, ptr %out, i32 %step, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %at = mul nsw i32 %i, %step
  %q = getelementptr i32, ptr %out, i32 %at
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; More checks than the limit means no versioning.
; flags: --passes licm --set licm.max-checks=0 --emit llvm
; unchanged
define ptx_kernel void @f(ptr %p, ptr %out, i32 %step, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %at = mul nsw i32 %i, %step
  %q = getelementptr i32, ptr %out, i32 %at
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Nor is there any when optimising for size.
; flags: --passes licm -Os --emit llvm
; unchanged
define ptx_kernel void @f(ptr %p, ptr %out, i32 %step, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %at = mul nsw i32 %i, %step
  %q = getelementptr i32, ptr %out, i32 %at
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; The loop's branch is divergent.
; flags: --passes licm --emit llvm
; unchanged
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @f(ptr %p, ptr %out) {
entry:
  %n = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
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
; It holds a convergent operation.
; unchanged
declare i32 @llvm.nvvm.activemask()

define ptx_kernel void @f(ptr %p, ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %m = call i32 @llvm.nvvm.activemask()
  %y = add i32 %x, %m
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %y, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; No check can cover an address that comes from memory.
; unchanged
define ptx_kernel void @f(ptr %p, ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %out, i32 %x
  store i32 %i, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; The source forbids it.
; unchanged
define ptx_kernel void @f(ptr %p, ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.licm_versioning.disable"}

; ---
; Without the mark, the fast copy is made but keeps its load.
; flags: --passes licm --set licm.annotate-noalias=off --emit llvm
; has: phi
; has: load
; has: phi
; has: load
define ptx_kernel void @f(ptr %p, ptr %out, i32 %n) {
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
