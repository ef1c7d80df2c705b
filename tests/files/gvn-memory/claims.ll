; flags: --passes gvn,gvn-memory
; A load that stands for another keeps only the range that both claim.
; run: -- u8:1 u8:1=100 i32=0
; gives: buffer 0 = 25
define ptx_kernel void @reused(ptr %out, ptr %in, i32 %is_small) {
  %small = load i8, ptr %in, !range !0
  %any = load i8, ptr %in
  %quarter = lshr i8 %any, 2
  %wanted = icmp ne i32 %is_small, 0
  %result = select i1 %wanted, i8 %small, i8 %quarter
  store i8 %result, ptr %out
  ret void
}
!0 = !{i8 0, i8 4}

; ---
; The same where both are invariant, with a wider range, and where the second is narrower.
; run: -- u8:2 u8:2=100,0 i32=0
; gives: buffer 0 = 25 25
define ptx_kernel void @invariant(ptr %out, ptr %in, i32 %is_small) {
  %wanted = icmp ne i32 %is_small, 0
  %small = load i8, ptr %in, !range !0, !invariant.load !2
  %larger = load i8, ptr %in, !range !1, !invariant.load !2
  %quarter = lshr i8 %larger, 2
  %result = select i1 %wanted, i8 %small, i8 %quarter
  %pair = load i16, ptr %in, align 1, !range !3
  %low = load i8, ptr %in
  %low_quarter = lshr i8 %low, 2
  %narrow = trunc i16 %pair to i8
  %second = select i1 %wanted, i8 %narrow, i8 %low_quarter
  store i8 %result, ptr %out
  %next = getelementptr i8, ptr %out, i64 1
  store i8 %second, ptr %next
  ret void
}
!0 = !{i8 0, i8 4}
!1 = !{i8 0, i8 128}
!2 = !{}
!3 = !{i16 0, i16 4}

; ---
; flags: --passes gvn-memory,infer-spaces,gvn
; The same where the load becomes a phi of earlier ones, or a select of them.
; run: -- u8:2 u8:2=100,200 i32=0 i32=1
; gives: buffer 0 = 25 25
define ptx_kernel void @joined(ptr noalias %out, ptr %in, i32 %is_small, i32 %side) {
entry:
  %wanted = icmp ne i32 %is_small, 0
  %is_left = icmp ne i32 %side, 0
  %other = getelementptr i8, ptr %in, i64 1
  br i1 %is_left, label %left, label %right
left:
  %a = load i8, ptr %in, !range !0
  br label %join
right:
  %b = load i8, ptr %in, !range !0
  br label %join
join:
  %small = phi i8 [ %a, %left ], [ %b, %right ]
  %any = load i8, ptr %in
  %quarter = lshr i8 %any, 2
  %first = select i1 %wanted, i8 %small, i8 %quarter
  %c = load i8, ptr %in, !range !0
  %d = load i8, ptr %other, !range !0
  %either = select i1 %is_left, ptr %in, ptr %other
  %chosen = load i8, ptr %either
  %chosen_quarter = lshr i8 %chosen, 2
  %both = add i8 %c, %d
  %second = select i1 %wanted, i8 %both, i8 %chosen_quarter
  store i8 %first, ptr %out
  %next = getelementptr i8, ptr %out, i64 1
  store i8 %second, ptr %next
  ret void
}
!0 = !{i8 0, i8 4}

; ---
; flags: --passes gvn-memory,infer-spaces,gvn-memory
; A store of the same bits is not needless if it changes the type that memory holds.
; run: -- i32:1 i32:1 ptr=1 i32=7
; gives: buffer 0 = 7
; gives: buffer 1 = 7
define ptx_kernel void @retyped(ptr %out, ptr %cell, ptr %same, i32 %x) {
  store i32 1, ptr %same, !tbaa !3
  store i32 %x, ptr %cell, !tbaa !4
  store i32 %x, ptr %cell, !tbaa !3
  %back = load i32, ptr %same, !tbaa !3
  store i32 %back, ptr %out
  ret void
}
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"colour", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
