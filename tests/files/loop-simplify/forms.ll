; Two entries are gathered into a preheader.
; flags: --passes loop-simplify --emit llvm
; has: phi i32 [
; has: phi i32 [
; has: add nsw
define void @f(i1 %c, i32 %n) {
entry:
  br i1 %c, label %other, label %loop
other:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ 5, %other ], [ %next, %loop ]
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Two ways round are gathered into a latch.
; has: phi i32
; has: phi i32
declare void @use(i32)

define void @f(i1 %a, i1 %b) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ 1, %one ], [ 2, %two ]
  call void @use(i32 %i)
  br i1 %a, label %one, label %two
one:
  br label %loop
two:
  br i1 %b, label %loop, label %exit
exit:
  ret void
}

; ---
; A simple loop needs nothing.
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
