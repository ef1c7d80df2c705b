; flags: -O0
; The counter shares one register with its phi; the two that change places need a third.
; has: add.s32 %r3, %r3, 1
define i32 @swap(i32 %n) {
entry:
  br label %loop
loop:
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %a, %loop ]
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  ret i32 %a
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
; ---
; has: .version 6.3
; has: .branchtargets
; has: brx.idx
; has: exit;
define i32 @dense(i32 %n) {
entry:
  switch i32 %n, label %never [
    i32 -2, label %done  i32 -1, label %other  i32 0, label %done  i32 1, label %other  i32 2, label %done
    i32 3, label %other  i32 4, label %done  i32 5, label %other  i32 6, label %done  i32 7, label %other
    i32 8, label %done  i32 10, label %other
  ]
other:
  br label %done
done:
  %result = phi i32 [ 5, %entry ], [ 5, %entry ], [ 5, %entry ], [ 5, %entry ], [ 5, %entry ], [ 5, %entry ], [ %n, %other ]
  ret i32 %result
never:
  unreachable
}
; ---
; has: setp.ge.s32
; lacks: brx
define void @sparse(i32 %n) {
entry:
  switch i32 %n, label %done [
    i32 1, label %stop  i32 100, label %stop  i32 -100, label %stop  i32 10000, label %stop  i32 7, label %stop
  ]
stop:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
