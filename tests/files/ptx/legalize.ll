; flags: -O0 --arch sm_50
; The bits above an odd width are cleared only where they matter.
; has: add.s32
; has: 4095
; has: div.u32
define i12 @odd(i12 %a, i12 %b) {
  %sum = add i12 %a, %b
  %quotient = udiv i12 %sum, %b
  ret i12 %quotient
}
; ---
; has: xor.pred
; lacks: add.
define i1 @predicates(i1 %a, i1 %b, i1 %c) {
  %sum = add i1 %a, %b
  %result = select i1 %c, i1 %sum, i1 %a
  ret i1 %result
}
; ---
; has: ld.u16
; has: +2]
; has: st.u16
; has: st.u8
; lacks: ld.u32
define void @misaligned(ptr %p) {
  %word = load i32, ptr %p, align 2
  %three = trunc i32 %word to i24
  store i24 %three, ptr %p, align 4
  ret void
}
; ---
; A fused product of halves is rounded to odd in f32, so that it is rounded only once.
; has: fma.rm.f32
; has: fma.rp.f32
; has: cvt.rn.f16.f32
define half @halves(half %a, half %b, half %c) {
  %result = call half @llvm.fma.f16(half %a, half %b, half %c)
  ret half %result
}
; ---
; has: cvt.rz.f32.f64
; lacks: .bf16
define bfloat @narrowing(double %a) {
  %result = fptrunc double %a to bfloat
  ret bfloat %result
}
; ---
; flags: -O0
; error: split into aligned pieces, the accesses take more than 2097152 values
define void @bytewise(ptr %from, ptr %to) {
  %all = load volatile [32768 x i64], ptr %from, align 1
  store volatile [32768 x i64] %all, ptr %to, align 1
  ret void
}
