; Three trips, and the counter's last value.
; flags: --passes unroll --emit llvm
; has: @use(i32 0)
; has: @use(i32 1)
; has: @use(i32 2)
; lacks: @use(i32 3)
; lacks: br i1
declare void @use(i32)

define i32 @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @use(i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 3
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %next
}

; ---
; The array that the loop indexed then leaves memory.
; flags: -O3 --emit llvm
; has: ret i32 2
; lacks: alloca
define i32 @f() {
entry:
  %a = alloca [4 x i32]
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %p = getelementptr i32, ptr %a, i32 %i
  store i32 %i, ptr %p
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 4
  br i1 %more, label %loop, label %exit
exit:
  %q = getelementptr i32, ptr %a, i32 2
  %r = load i32, ptr %q
  ret i32 %r
}

; ---
; A counter that wraps: 254, 255, 0.
; flags: --passes unroll --emit llvm
; has: @use(i32 254)
; has: @use(i32 255)
; has: @use(i32 0)
; lacks: @use(i32 1)
declare void @use(i32)

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i8 [ -2, %entry ], [ %next, %loop ]
  %x = zext i8 %i to i32
  call void @use(i32 %x)
  %next = add i8 %i, 1
  %more = icmp ne i8 %next, 1
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; A pragma lifts the limit on size.
; flags: --passes unroll --set unroll.size=1 --emit llvm
; has: @use(i32 2)
; lacks: br i1
declare void @use(i32)

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @use(i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 3
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}

; ---
; Without one the limit holds.
; has: phi i32
; has: br i1
declare void @use(i32)

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @use(i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 3
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; The source forbids it.
; flags: --passes unroll --emit llvm
; unchanged
declare void @use(i32)

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @use(i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 3
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}

; ---
; The count is unknown.
; unchanged
declare void @use(i32)

define void @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @use(i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
