; flags: --arch sm_90
; A product is rounded before it is added: (1 + 2^-12)^2 - 1 loses its 2^-24.
; run: -- i32:5 i32:1=1065355264
; gives: buffer 0 = 973078528 973079552 1 1 1073741824
define ptx_kernel void @unfused(ptr %out, ptr %in) {
  %x = load float, ptr %in
  %square = call float @llvm.experimental.constrained.fmul.f32(float %x, float %x, metadata !"round.tonearest", metadata !"fpexcept.strict")
  %r0 = call float @llvm.experimental.constrained.fadd.f32(float %square, float -1.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %w0 = bitcast float %r0 to i32
  store i32 %w0, ptr %out, align 4
  %r1 = call float @llvm.experimental.constrained.fma.f32(float %x, float %x, float -1.0, metadata !"round.tonearest", metadata !"fpexcept.strict")
  %w1 = bitcast float %r1 to i32
  %o1 = getelementptr i32, ptr %out, i32 1
  store i32 %w1, ptr %o1, align 4
  %r2 = call i1 @llvm.experimental.constrained.fcmps.f32(float %x, float %square, metadata !"olt", metadata !"fpexcept.strict")
  %w2 = zext i1 %r2 to i32
  %o2 = getelementptr i32, ptr %out, i32 2
  store i32 %w2, ptr %o2, align 4
  %r3 = call i32 @llvm.experimental.constrained.fptosi.i32.f32(float %x, metadata !"fpexcept.strict")
  %o3 = getelementptr i32, ptr %out, i32 3
  store i32 %r3, ptr %o3, align 4
  %r4 = call float @llvm.experimental.constrained.ceil.f32(float %x, metadata !"fpexcept.strict")
  %w4 = bitcast float %r4 to i32
  %o4 = getelementptr i32, ptr %out, i32 4
  store i32 %w4, ptr %o4, align 4
  ret void
}
; ---
; A direction is followed: one third, 2^24 + 1 and 1 + 2^-12 lie between two floats.
; run: -- i32:5 i32:2=1065355264,16777217
; gives: buffer 0 = 1051372202 1051372203 1266679809 15361 1073741824
define ptx_kernel void @directed(ptr %out, ptr %in) {
  %x = load float, ptr %in
  %second = getelementptr i32, ptr %in, i32 1
  %n = load i32, ptr %second
  %r0 = call float @llvm.experimental.constrained.fdiv.f32(float 1.0, float 3.0, metadata !"round.downward", metadata !"fpexcept.strict")
  %w0 = bitcast float %r0 to i32
  store i32 %w0, ptr %out, align 4
  %r1 = call float @llvm.experimental.constrained.fdiv.f32(float 1.0, float 3.0, metadata !"round.upward", metadata !"fpexcept.strict")
  %w1 = bitcast float %r1 to i32
  %o1 = getelementptr i32, ptr %out, i32 1
  store i32 %w1, ptr %o1, align 4
  %r2 = call float @llvm.experimental.constrained.sitofp.f32.i32(i32 %n, metadata !"round.upward", metadata !"fpexcept.strict")
  %w2 = bitcast float %r2 to i32
  %o2 = getelementptr i32, ptr %out, i32 2
  store i32 %w2, ptr %o2, align 4
  %up = call half @llvm.fptrunc.round.f16.f32(float %x, metadata !"round.upward")
  %bits = bitcast half %up to i16
  %w3 = sext i16 %bits to i32
  %o3 = getelementptr i32, ptr %out, i32 3
  store i32 %w3, ptr %o3, align 4
  %r4 = call float @llvm.experimental.constrained.rint.f32(float %x, metadata !"round.upward", metadata !"fpexcept.strict")
  %w4 = bitcast float %r4 to i32
  %o4 = getelementptr i32, ptr %out, i32 4
  store i32 %w4, ptr %o4, align 4
  ret void
}
