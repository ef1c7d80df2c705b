; flags: --arch sm_90
; A constant power needs no library, and the questions about the machine have fixed answers.
; run: -- i32:5 i32:3=1073741824,4,77
; gives: buffer 0 = 1107296256 1048576000 1 0 77
define ptx_kernel void @answers(ptr %out, ptr %in) {
  %x = load float, ptr %in
  %r0 = call float @llvm.powi.f32.i64(float %x, i64 5)
  %w0 = bitcast float %r0 to i32
  store i32 %w0, ptr %out, align 4
  %r1 = call float @llvm.powi.f32.i16(float %x, i16 -2)
  %w1 = bitcast float %r1 to i32
  %o1 = getelementptr i32, ptr %out, i32 1
  store i32 %w1, ptr %o1, align 4
  %r2 = call i32 @llvm.get.rounding()
  %o2 = getelementptr i32, ptr %out, i32 2
  store i32 %r2, ptr %o2, align 4
  %caller = call ptr @llvm.returnaddress(i32 0)
  %known = icmp ne ptr %caller, null
  %w3 = zext i1 %known to i32
  %o3 = getelementptr i32, ptr %out, i32 3
  store i32 %w3, ptr %o3, align 4
  %table = getelementptr i32, ptr %in, i32 1
  %entry = call ptr @llvm.load.relative.i32(ptr %table, i32 0)
  %r4 = load i32, ptr %entry
  %o4 = getelementptr i32, ptr %out, i32 4
  store i32 %r4, ptr %o4, align 4
  %together = call token @llvm.experimental.convergence.anchor()
  ret void
}
; ---
; Older front ends hold a bfloat as an integer.
; run: -- u32:1 u32=0xbf804000
; gives: buffer 0 = 1065369600
define ptx_kernel void @bfloat_bits(ptr %out, i32 %pair) {
  %magnitudes = call i32 @llvm.nvvm.abs.bf16x2(i32 %pair)
  store i32 %magnitudes, ptr %out
  ret void
}
