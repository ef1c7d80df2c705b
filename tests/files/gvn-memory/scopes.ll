; A store that disclaims a load's scope leaves its value alone.
; flags: --passes gvn-memory,dce --emit llvm
; has: ret i32 7
define i32 @f(ptr %p, ptr %q) {
  store i32 7, ptr %p, !alias.scope !3, !noalias !4
  store i32 8, ptr %q, !alias.scope !4, !noalias !3
  %r = load i32, ptr %p, !alias.scope !3, !noalias !4
  ret i32 %r
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}

; ---
; Different scopes alone promise nothing.
; unchanged
define i32 @f(ptr %p, ptr %q) {
  store i32 7, ptr %p, !alias.scope !3
  store i32 8, ptr %q, !alias.scope !4
  %r = load i32, ptr %p, !alias.scope !3
  ret i32 %r
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}

; ---
; Nor do two accesses that both disclaim a third.
; unchanged
define i32 @f(ptr %p, ptr %q, ptr %third) {
  store i32 6, ptr %third, !alias.scope !3
  store i32 7, ptr %p, !noalias !3
  store i32 8, ptr %q, !noalias !3
  %r = load i32, ptr %p, !noalias !3
  ret i32 %r
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}

; ---
; Scopes that are declared in a loop hold for one iteration, so the load stays in it.
; flags: --passes loop-simplify,licm --set licm.versioning=off --emit llvm
; has: phi
; has: load
declare void @llvm.experimental.noalias.scope.decl(metadata)
define void @f(ptr %p, ptr %q, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.experimental.noalias.scope.decl(metadata !3)
  call void @llvm.experimental.noalias.scope.decl(metadata !4)
  %x = load i32, ptr %p, !alias.scope !3, !noalias !4
  %at = getelementptr i32, ptr %q, i64 %i
  store i32 %x, ptr %at, !alias.scope !4, !noalias !3
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}

; ---
; Those that nothing declares hold throughout.
; has: load
; has: phi
define void @f(ptr %p, ptr %q, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p, !alias.scope !3, !noalias !4
  %at = getelementptr i32, ptr %q, i64 %i
  store i32 %x, ptr %at, !alias.scope !4, !noalias !3
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}
