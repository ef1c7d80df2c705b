; Offsets at the end of their range are left alone.
; flags: --passes gvn,vectorize --emit llvm
; has: store i32 1
; has: store i32 2
define void @f(ptr %p) {
  %a = getelementptr i8, ptr %p, i64 9223372036854775800
  %b = getelementptr i8, ptr %p, i64 9223372036854775804
  store i32 1, ptr %a, align 8
  store i32 2, ptr %b
  ret void
}
