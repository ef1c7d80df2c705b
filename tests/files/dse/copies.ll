; A copy reads its source, so the store before it stays.
; flags: --passes dse --emit llvm
; has: store i32 1
; has: @llvm.memcpy
; has: store i32 2
define void @f(ptr noalias %from, ptr noalias %to) {
  store i32 1, ptr %from
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 16, i1 false)
  store i32 2, ptr %from
  ret void
}

; ---
; A copy that loses its first bytes starts later in its source too.
; has: i8, ptr %p1, i64 8
; has: i8, ptr %p0, i64 8
; has: i64 24, i1 false
define void @f(ptr noalias %from, ptr noalias %to) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 32, i1 false)
  store i64 2, ptr %to
  ret void
}
