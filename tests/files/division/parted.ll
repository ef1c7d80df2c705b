; In machine code, some lanes call the routine for a long division while the others wait. All must meet again.
; flags: -O3
; run: --block 3 -- i64:3=9,-9,-90000000000 i64=3
; gives: buffer 0 = 3 -3 -30000000000

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier0()
define ptx_kernel void @parted(ptr %words, i64 %divisor) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr i64, ptr %words, i32 %thread
  %word = load i64, ptr %at
  %quotient = sdiv i64 %word, %divisor
  call void @llvm.nvvm.barrier0()
  store i64 %quotient, ptr %at
  ret void
}
