; The parameters are apart within each call, so its bytes move as one word. The next call reads what this one wrote, also
; once the loop is unrolled and all calls stand in one block.
; flags: -O3
; run: -- u16:5=258,1,2,3,4 i64=1
; gives: buffer 0 = 258 258 258 258 258
; counts: vectorize.accesses
; counts: unroll.loops
define internal void @copy_low(ptr noalias align 2 %to, ptr noalias align 2 %from) {
  %first = load i8, ptr %from, align 2
  store i8 %first, ptr %to, align 2
  %from.next = getelementptr inbounds i8, ptr %from, i64 1
  %to.next = getelementptr inbounds i8, ptr %to, i64 1
  %second = load i8, ptr %from.next
  store i8 %second, ptr %to.next
  ret void
}
define ptx_kernel void @k(ptr align 4 %row, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr inbounds i16, ptr %row, i64 %i
  %to = getelementptr inbounds i16, ptr %from, i64 %n
  call void @copy_low(ptr %to, ptr %from)
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, 4
  br i1 %more, label %loop, label %end
end:
  ret void
}
