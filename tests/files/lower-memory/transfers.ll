; flags: --passes lower-memory --emit llvm
; All loads come first, since the two may overlap.
; has: load i64
; has: load i32
; has: load i8
; has: store i64
; lacks: br

declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)

define void @short(ptr %to, ptr %from) {
  call void @llvm.memmove.p0.p0.i64(ptr align 8 %to, ptr align 16 %from, i64 13, i1 false)
  ret void
}

; ---
; has: store volatile i16 257
; has: store volatile i8 1

declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)

define void @fill(ptr %to) {
  call void @llvm.memset.p0.i32(ptr align 2 %to, i8 1, i32 3, i1 true)
  ret void
}

; ---
; The direction depends on which pointer is above.
; has: icmp ugt ptr
; lacks: memmove

declare void @llvm.memmove.p0.p0.i32(ptr, ptr, i32, i1)

define void @unknown_length(ptr %to, ptr %from, i32 %length) {
  call void @llvm.memmove.p0.p0.i32(ptr align 4 %to, ptr align 4 %from, i32 %length, i1 false)
  ret void
}

; ---
; flags: --passes lower-memory --set lower-memory.max-accesses=2 --emit llvm
; has: phi i64
; has: store i32
; has: store i16

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @long(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 4 %from, i64 14, i1 false)
  ret void
}
