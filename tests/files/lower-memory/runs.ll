; flags: --passes lower-memory
; A move between overlapping ranges works in both directions, and one of no bytes touches nothing.
; run: -- u8:7=iota ptr=0+2 ptr=0 i64=5
; gives: buffer 0 = 0 1 0 1 2 3 4
; run: -- u8:7=iota ptr=0 ptr=0+2 i64=5
; gives: buffer 0 = 2 3 4 5 6 5 6
; run: -- null null null i64=0
define ptx_kernel void @variable(ptr %whole, ptr %to, ptr %from, i64 %size) {
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret void
}

; ---
; Sizes that no access width divides, at the alignments that are stated and no more.
; run: -- u8:16=iota ptr=0+2 ptr=0+11 u8=200
; gives: buffer 0 = 0 1 0 1 2 3 4 5 6 9 10 200 200 200 14 15
define ptx_kernel void @fixed(ptr %whole, ptr %to, ptr %filled, i8 %byte) {
  call void @llvm.memmove.p0.p0.i64(ptr align 2 %to, ptr align 16 %whole, i64 7, i1 false)
  call void @llvm.memset.p0.i64(ptr %filled, i8 %byte, i64 3, i1 false)
  ret void
}
