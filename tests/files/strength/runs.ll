; flags: --passes loop-simplify,strength,dce
; A pointer steps by a stride of either sign.
; run: -- i32:6 i32=1 i32=2 i32=3
; gives: buffer 0 = 0 1 0 2 0 3
; run: -- i32:6 i32=4 i32=-2 i32=3
; gives: buffer 0 = 3 0 2 0 1 0
; counts: strength.pointers
define ptx_kernel void @strides(ptr %out, i32 %from, i32 %stride, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %scaled = mul nsw i32 %i, %stride
  %index = add nsw i32 %scaled, %from
  %wide = sext i32 %index to i64
  %cell = getelementptr inbounds i32, ptr %out, i64 %wide
  %next = add nsw i32 %i, 1
  store i32 %next, ptr %cell
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; An index that wraps before it is widened is not a step of the pointer.
; run: -- i32:4 i32=3 u32=4294967295 i32=3
; gives: buffer 0 = 0 3 2 1
define ptx_kernel void @wrapping(ptr %out, i32 %from, i32 %stride, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %scaled = mul i32 %i, %stride
  %index = add i32 %scaled, %from
  %wide = zext i32 %index to i64
  %cell = getelementptr inbounds i32, ptr %out, i64 %wide
  %next = add nsw i32 %i, 1
  store i32 %next, ptr %cell
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
