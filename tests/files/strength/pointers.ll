; A column is walked by a pointer.
; flags: --passes strength,dce --emit llvm
; has: phi ptr
; has: store
define void @f(ptr %p, i32 %pitch, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = mul nsw i32 %i, %pitch
  %q = getelementptr i32, ptr %p, i32 %at
  store i32 0, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; An index that may wrap has no fixed stride.
; unchanged
define void @f(ptr %p, i32 %pitch, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = mul i32 %i, %pitch
  %q = getelementptr i32, ptr %p, i32 %at
  store i32 0, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Nor has a square.
; unchanged
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = mul nsw i32 %i, %i
  %q = getelementptr i32, ptr %p, i32 %at
  store i32 0, ptr %q
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
