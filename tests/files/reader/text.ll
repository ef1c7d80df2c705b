; flags: --arch sm_90
; Lines mean nothing, and a block comment may hold anything.
; run: -- i32:2
; gives: buffer 0 = 3 4
@table = addrspace(1) global [2 x i32]
  [i32 1, i32 2]
@pointer =
  addrspace(1)
  global ptr addrspace(1)
@table
@a = addrspace(1) global i32 0 %pair = type <2 x i32> declare void @unused() define void @nothing() { ret void }
!0 = !{} !1 = !{} define ptx_kernel void @lines(ptr %out) { /* } " ; */
  %table = load ptr addrspace(1), ptr addrspace(1) @pointer
  call void @nothing()
    nounwind "some"="thing"
  load %pair, ptr addrspace(1) %table call void @nothing() add %pair %1, <i32 2, i32 2> store %pair %2, ptr %out
  ret void
}
!2 = !DIObjCProperty(name: "p",
  attributes: 0)
; ---
; The largest alignment is a promise like any other.
; run: -- i32:1 i32=0
; gives: buffer 0 = 7
define ptx_kernel void @aligned(ptr %out, i32 %fail) {
  %bad = icmp ne i32 %fail, 0
  br i1 %bad, label %crash, label %fine
crash:
  call void @llvm.memset.p0.i64(ptr align 4294967296 null, i8 0, i64 16, i1 true)
  br label %fine
fine:
  store i32 7, ptr %out
  ret void
}
