declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @negate(ptr %numbers) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr float, ptr %numbers, i32 %thread
  %old = load float, ptr %place
  %new = fneg float %old
  store float %new, ptr %place
  ret void
}
