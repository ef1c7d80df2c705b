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
