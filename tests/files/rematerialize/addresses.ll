; flags: --passes rematerialize,dce --emit llvm
; The constant is added beside the assembly.
; has: phi i32
; has: getelementptr
; has: asm
define void @offset(ptr %p, i32 %n) {
entry:
  %address = getelementptr i8, ptr %p, i64 16
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void asm sideeffect "st.u32 [$0], $1;", "l,r"(ptr %address, i32 %i)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
