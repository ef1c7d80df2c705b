; flags: --passes gvn --emit llvm
; The test keeps a sum without `nsw` from wrapping.
; lacks: sdiv
define void @bounded(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %half = sdiv i32 %i, 2
  store volatile i32 %half, ptr %out
  %next = add i32 %i, 3
  %more = icmp slt i32 %next, 100
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; Here the last step may wrap.
; has: sdiv
define void @wraps(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %half = sdiv i32 %i, 2
  store volatile i32 %half, ptr %out
  %next = add i32 %i, 3
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; Doubling keeps the sign.
; lacks: sdiv
define void @doubles(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %half = sdiv i32 %i, 2
  store volatile i32 %half, ptr %out
  %next = shl nsw i32 %i, 1
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; Without `nsw` it does not.
; has: sdiv
define void @overflows(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %half = sdiv i32 %i, 2
  store volatile i32 %half, ptr %out
  %next = shl i32 %i, 1
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; Assembly that reads a special register has that register's range.
; has: ret i1 true
define i1 @lane() {
  %lane = call i32 asm "mov.u32 $0, %laneid;", "=r"()
  %is_in_warp = icmp ult i32 %lane, 32
  ret i1 %is_in_warp
}
