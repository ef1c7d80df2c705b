; flags: --passes loop-simplify,unroll
; The last step passes the bound.
; run: -- u32:1
; gives: buffer 0 = 94
; counts: unroll.loops
define ptx_kernel void @inexact(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %i
  %next = add nsw i32 %i, 3
  %more = icmp sle i32 %next, 10
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; The counter wraps on its way to the bound.
; run: -- u32:1
; gives: buffer 0 = 3014
define ptx_kernel void @wrapping(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 250, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %term = zext i8 %i to i32
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %term
  %next = add i8 %i, 4
  %more = icmp ne i8 %next, 6
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; An unsigned test ends the loop when the counter falls below zero.
; run: -- u32:1
; gives: buffer 0 = 55
define ptx_kernel void @falling(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 5, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %new, %loop ]
  %term = zext i8 %i to i32
  %scaled = mul i32 %sum, 3
  %new = add i32 %scaled, %term
  %next = add i8 %i, -2
  %more = icmp ult i8 %next, 100
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; An early exit leaves with the values of its own iteration.
; run: -- i32:1 i32=2
; gives: buffer 0 = 102
; run: -- i32:1 i32=9
; gives: buffer 0 = 4
define ptx_kernel void @early(ptr %out, i32 %wanted) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %marked = add i32 %i, 100
  %found = icmp eq i32 %i, %wanted
  br i1 %found, label %end, label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, 4
  br i1 %more, label %loop, label %end
end:
  %result = phi i32 [ %marked, %loop ], [ %next, %latch ]
  store i32 %result, ptr %out
  ret void
}
