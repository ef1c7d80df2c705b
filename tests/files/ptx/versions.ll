; flags: -O0 --arch sm_70
; has: .version 6.3
; has: .reqntid 64, 2, 1
; has: .minnctapersm 2
; has: .maxnreg 40
; lacks: .maxntid
define ptx_kernel void @sleep() "nvvm.reqntid"="64,2" "nvvm.maxntid"="128" "nvvm.minctasm"="2" "nvvm.maxnreg"="40" {
  call void @llvm.nvvm.nanosleep(i32 5)
  ret void
}
; ---
; flags: -O0 --arch sm_70 --ptx-version 6.0
; error: llvm.nvvm.nanosleep needs PTX 6.3, but version 6.0 was asked for
define void @sleep() {
  call void @llvm.nvvm.nanosleep(i32 5)
  ret void
}
; ---
; flags: -O0 --arch sm_100a
; error: is not available on sm_100a; the first target that has it is sm_90a
define void @hopper() {
  call void @llvm.nvvm.wgmma.fence.sync.aligned()
  ret void
}
; ---
; error: must be a constant
define void @wait(i32 %n) {
  call void @llvm.nvvm.cp.async.wait.group(i32 %n)
  ret void
}
; ---
; error: it takes (i32, i32, i32, i32) and gives (i32)
define i32 @shuffle(i32 %n) {
  %result = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 %n, i32 1, i32 0)
  ret i32 %result
}
; ---
; flags: -O0 --arch sm_80
; Padding counts towards the size of the parameters.
; has: .version 8.1
define ptx_kernel void @large(i8 %first, ptr byval([544 x i64]) align 8 %table) {
  ret void
}
; ---
; has: .version 7.0
define ptx_kernel void @just_fits(ptr byval([544 x i64]) align 8 %table) {
  ret void
}
; ---
; flags: -O0 --arch sm_60
; error: more than 4352 bytes of parameters is not available on sm_60
define ptx_kernel void @large(ptr byval([545 x i64]) align 8 %table) {
  ret void
}
; ---
; flags: -O0 --arch sm_100
; The constraints of assembly tell the size of an operand.
; has: .version 8.6
define void @long_size(ptr %p, i64 %size) {
  call void asm sideeffect "st.bulk [$0], $1, 0;", "l,l"(ptr %p, i64 %size)
  ret void
}
; ---
; has: .version 9.0
define void @short_size(ptr %p, i32 %size) {
  call void asm sideeffect "st.bulk [$0], $1, 0;", "l,r"(ptr %p, i32 %size)
  ret void
}
; ---
; flags: -O0 --arch sm_80
; An operand may be part of a qualifier.
; has: .version 7.4
define i32 @prefetching(ptr %p) {
  %x = call i32 asm "ld.L2::${2}B.u32 $0, [$1];", "=r,l,n"(ptr %p, i32 128)
  ret i32 %x
}
