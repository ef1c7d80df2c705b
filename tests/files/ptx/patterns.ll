; flags: -O0 --arch sm_80
; Shapes that one instruction covers.
; has: mad.lo.s32
; has: mad.wide.s32
; has: ld.global.nc.f32 %r5, [%rd2+8]
; has: mul.wide.u32
; has: prmt.b32 %r6, %r1, 0, 17474
; has: shf.l.wrap.b32
; has: cvt.rn.f16x2.f32 %r8, %r3, %r5
; lacks: cvt.s64.s32
define ptx_kernel void @fused(ptr addrspace(1) %p, i32 %a, i32 %b, float %x) {
  %product = mul i32 %a, %b
  %sum = add i32 %product, 7
  %element = getelementptr float, ptr addrspace(1) %p, i32 %sum
  %field = getelementptr i8, ptr addrspace(1) %element, i64 8
  %y = load float, ptr addrspace(1) %field, !invariant.load !0
  %wide = zext i32 %b to i64
  %scaled = mul i64 %wide, 12
  store i64 %scaled, ptr addrspace(1) %p
  %high = lshr i32 %a, 16
  %byte = and i32 %high, 255
  %rotated = call i32 @llvm.fshl.i32(i32 %byte, i32 %a, i32 %b)
  store i32 %rotated, ptr addrspace(1) %p
  %low.half = fptrunc float %y to half
  %high.half = fptrunc float %x to half
  %first = insertelement <2 x half> poison, half %low.half, i32 0
  %pair = insertelement <2 x half> %first, half %high.half, i32 1
  store <2 x half> %pair, ptr addrspace(1) %p
  ret void
}
!0 = !{}
; ---
; flags: -O0 --fp-contract on
; Only operations marked `contract` fuse, and `.rn` keeps ptxas from fusing the others.
; has: fma.rn.f32
; has: mul.rn.f32
; has: add.rn.f32
define float @contraction(float %a, float %b, float %c) {
  %free = fmul contract float %a, %b
  %fused = fadd contract float %free, %c
  %kept = fmul float %fused, %b
  %apart = fadd float %kept, %c
  ret float %apart
}
; ---
; flags: -O0 --ftz --prec-div off --prec-sqrt off
; has: div.full.ftz.f32
; has: rcp.approx.ftz.f32
; has: sqrt.approx.ftz.f32
; has: div.rn.f64
define double @precision(float %a, float %b, double %c) {
  %quotient = fdiv float %a, %b
  %inverse = fdiv float 1.0, %quotient
  %root = call float @llvm.sqrt.f32(float %inverse)
  %wide = fpext float %root to double
  %result = fdiv double %wide, %c
  ret double %result
}
; ---
; flags: -O0
; The place of the highest bit, which is -1 for zero.
; has: bfind.u32
; run: -- i32:1 i32=0
; gives: buffer 0 = -1
; run: -- i32:1 i32=-8
; gives: buffer 0 = 31
define ptx_kernel void @highest_bit(ptr %out, i32 %x) {
  %zeros = call i32 @llvm.ctlz.i32(i32 %x, i1 false)
  %place = sub i32 31, %zeros
  store i32 %place, ptr %out
  ret void
}
