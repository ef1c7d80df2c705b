; A guarded sweep may start below shared address 0, so the check is signed.
; flags: --passes licm --emit llvm
; has: llvm.smin
; has: llvm.smax
; lacks: llvm.umin
; lacks: icmp ult
define ptx_kernel void @f(ptr addrspace(3) %p, ptr addrspace(3) %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %x = load i32, ptr addrspace(3) %p
  %late = icmp sge i32 %i, 5
  br i1 %late, label %then, label %latch
then:
  %at = add nsw i32 %i, -5
  %q = getelementptr i32, ptr addrspace(3) %out, i32 %at
  store i32 %x, ptr addrspace(3) %q
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Versioning the last loop sends %last through a new phi. It still points into %own, so its load stays in the second.
; flags: --passes licm --set licm.promotion=off --emit llvm
; has: store i32 7
; has: phi i32
; has: load i32
; has: store i32
; has: llvm.smin
define ptx_kernel void @f(ptr noalias %own, ptr %p, ptr %out, i32 %n) {
entry:
  br label %first
first:
  %k = phi i32 [ 0, %entry ], [ %k1, %first ]
  %last = getelementptr i32, ptr %own, i32 %k
  store i32 7, ptr %last
  %k1 = add nsw i32 %k, 1
  %on = icmp slt i32 %k1, %n
  br i1 %on, label %first, label %between
between:
  br label %second
second:
  %j = phi i32 [ 0, %between ], [ %j1, %second ]
  %y = load i32, ptr %last
  %z = add i32 %y, 1
  %to = getelementptr i32, ptr %own, i32 %j
  store i32 %z, ptr %to
  %j1 = add nsw i32 %j, 1
  %again = icmp slt i32 %j1, %n
  br i1 %again, label %second, label %third
third:
  br label %loop
loop:
  %i = phi i32 [ 0, %third ], [ %next, %loop ]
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
; The same among larger functions, whose tables the worker reuses.
; flags: --passes licm,dce --set licm.promotion=off -j 1 --emit llvm
; has: store i32 7
; has: phi i32
; has: load i32
; has: store i32
; has: llvm.smin
define void @large(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load volatile i32, ptr %p
  %all = load <64 x i32>, ptr %p
  %twice = add <64 x i32> %all, %all
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define ptx_kernel void @f(ptr noalias %own, ptr %p, ptr %out, i32 %n) {
entry:
  br label %first
first:
  %k = phi i32 [ 0, %entry ], [ %k1, %first ]
  %last = getelementptr i32, ptr %own, i32 %k
  store i32 7, ptr %last
  %k1 = add nsw i32 %k, 1
  %on = icmp slt i32 %k1, %n
  br i1 %on, label %first, label %between
between:
  br label %second
second:
  %j = phi i32 [ 0, %between ], [ %j1, %second ]
  %y = load i32, ptr %last
  %z = add i32 %y, 1
  %to = getelementptr i32, ptr %own, i32 %j
  store i32 %z, ptr %to
  %j1 = add nsw i32 %j, 1
  %again = icmp slt i32 %j1, %n
  br i1 %again, label %second, label %third
third:
  br label %loop
loop:
  %i = phi i32 [ 0, %third ], [ %next, %loop ]
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %out, i32 %i
  store i32 %x, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @large_too(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load volatile i32, ptr %p
  %all = load <64 x i32>, ptr %p
  %twice = add <64 x i32> %all, %all
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
