; Commuted operands.
; flags: --passes gvn,dce --emit llvm
; has: ret i32 0
; lacks: mul
define i32 @f(i32 %x, i32 %y) {
  %a = add i32 %x, 0
  %b = mul i32 %y, %a
  %c = mul i32 %x, %y
  %r = sub i32 %b, %c
  ret i32 %r
}

; ---
; Constants and chains of casts.
; has: add i32 %p0, 42
; lacks: zext
; lacks: trunc
define i32 @f(i32 %x) {
  %k = mul i32 6, 7
  %wide = zext i32 %x to i64
  %same = trunc i64 %wide to i32
  %r = add i32 %same, %k
  ret i32 %r
}

; ---
; The leader keeps only the flags that both had.
; has: add nuw i32
; lacks: nsw
declare void @use(i32)

define void @f(i32 %x, i32 %y) {
  %a = add nuw nsw i32 %x, %y
  call void @use(i32 %a)
  %b = add nuw i32 %x, %y
  call void @use(i32 %b)
  ret void
}

; ---
; Equal phis.
; has: ret i32 0
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  br label %join
join:
  %a = phi i32 [ 1, %entry ], [ %x, %then ]
  %b = phi i32 [ 1, %entry ], [ %x, %then ]
  %r = xor i32 %a, %b
  ret i32 %r
}

; ---
; The difference of two addresses, taken in 32 bits.
; has: ret i32
define i32 @f(ptr %p, i64 %n) {
  %q = getelementptr i8, ptr %p, i64 %n
  %a = ptrtoint ptr %q to i32
  %b = ptrtoint ptr %p to i32
  %r = sub i32 %a, %b
  ret i32 %r
}

; ---
; A leader must dominate the use.
; unchanged
declare void @use(i32)

define void @f(i1 %c, i32 %x, i32 %y) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = mul i32 %x, %y
  call void @use(i32 %a)
  br label %join
else:
  %b = mul i32 %x, %y
  call void @use(i32 %b)
  br label %join
join:
  ret void
}

; ---
; Convergent operations, clocks and volatile loads never merge.
; unchanged
declare void @use(i32)
declare i32 @llvm.nvvm.read.ptx.sreg.clock()
declare i32 @llvm.nvvm.activemask()

define void @f(ptr %p) {
  %a = call i32 @llvm.nvvm.activemask()
  %b = call i32 @llvm.nvvm.activemask()
  %c = call i32 @llvm.nvvm.read.ptx.sreg.clock()
  %d = call i32 @llvm.nvvm.read.ptx.sreg.clock()
  %e = load volatile i32, ptr %p
  %f = load volatile i32, ptr %p
  call void @use(i32 %a)
  call void @use(i32 %b)
  call void @use(i32 %c)
  call void @use(i32 %d)
  call void @use(i32 %e)
  call void @use(i32 %f)
  ret void
}

; ---
; Adding -0 changes nothing.
; has: ret float %p0
define float @f(float %x) {
  %r = fadd float %x, -0.0
  ret float %r
}

; ---
; It does flush a subnormal.
; flags: --passes gvn,dce --ftz --emit llvm
; has: fadd
define float @f(float %x) {
  %r = fadd float %x, -0.0
  ret float %r
}

; ---
; -0 and NaN break x + 0, x * 0, x - x and x == x.
; flags: --passes gvn,dce --emit llvm
; unchanged
define i1 @f(float %x) {
  %a = fadd float %x, 0.0
  %b = fmul float %a, 0.0
  %c = fsub float %b, %b
  %r = fcmp oeq float %c, %c
  ret i1 %r
}

; ---
; Where both are true, the select does not use the `or` that they break.
; flags: --passes gvn,dce --emit llvm
; has: or disjoint
; has: or i1
define i1 @f(i1 %x, i1 %y) {
  %either = or disjoint i1 %x, %y
  %r = select i1 %x, i1 true, i1 %either
  ret i1 %r
}
