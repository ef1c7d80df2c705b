; flags: --passes strength
; The index is no counter, so the address cannot be stepped. Its other terms are added once.
; run: -- u32:8 i64=3 i64=4
; gives: buffer 0 = 4 0 0 0 2 0 0 1
; counts: strength.pointers
define ptx_kernel void @k(ptr %out, i64 %row, i64 %column) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %spread = mul i32 %i, 7
  %half = lshr i32 %spread, 1
  %index = call i32 @llvm.umin.i32(i32 %half, i32 7)
  %wide = zext i32 %index to i64
  %from.end = sub i64 %row, %wide
  %inner = getelementptr i32, ptr %out, i64 %from.end
  %cell = getelementptr i32, ptr %inner, i64 %column
  %next = add i32 %i, 1
  store i32 %next, ptr %cell
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %end
end:
  ret void
}
declare i32 @llvm.umin.i32(i32, i32)
