; flags: --passes infer-spaces,vectorize
; A wide load is invariant only if all its parts are, so the first store cannot move down past it.
; run: -- i32:1 i32:4=1,2,3,4 ptr=1 i32=50
; gives: buffer 0 = 59
; gives: buffer 1 = 50 51 3 4
; counts: vectorize.accesses
define ptx_kernel void @partly_invariant(ptr %out, ptr %in, ptr %same, i32 %x) {
  %in.1 = getelementptr i32, ptr %in, i64 1
  %in.2 = getelementptr i32, ptr %in, i64 2
  %in.3 = getelementptr i32, ptr %in, i64 3
  %same.1 = getelementptr i32, ptr %same, i64 1
  store i32 %x, ptr %same, align 8
  %d = load i32, ptr %in.3, !invariant.load !0
  %c = load i32, ptr %in.2, !invariant.load !0
  %b = load i32, ptr %in.1
  %a = load i32, ptr %in, align 16
  %y = add i32 %x, 1
  store i32 %y, ptr %same.1
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  store i32 %sum, ptr %out
  ret void
}
!0 = !{}
