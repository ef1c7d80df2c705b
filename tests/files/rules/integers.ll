; flags: --passes gvn,dce --emit llvm
; counts: rule.abs-of-non-negative
; has: lshr i32 %p0, 1
declare i32 @llvm.abs.i32(i32, i1)
define i32 @abs_of_non_negative(i32 %x) {
  %t1 = lshr i32 %x, 1
  %t2 = call i32 @llvm.abs.i32(i32 %t1, i1 false)
  ret i32 %t2
}

; ---
; counts: rule.funnel-by-zero
; has: ret i32 %p1
declare i32 @llvm.fshr.i32(i32, i32, i32)
define i32 @funnel_by_zero(i32 %x, i32 %y) {
  %t1 = call i32 @llvm.fshr.i32(i32 %x, i32 %y, i32 32)
  ret i32 %t1
}

; ---
; counts: rule.undef-as-zero
; has: ret i32 %p0
define i32 @undef_as_zero(i32 %x) {
  %t1 = add i32 %x, undef
  ret i32 %t1
}

; ---
; counts: rule.cancel-self
; has: ret i32 0
define i32 @cancel_self(i32 %x) {
  %t1 = xor i32 %x, %x
  ret i32 %t1
}

; ---
; counts: rule.idempotent
; has: ret i32 %p0
define i32 @idempotent(i32 %x) {
  %t1 = and i32 %x, %x
  ret i32 %t1
}

; ---
; counts: rule.sub-of-addend
; has: ret i32 %p1
define i32 @sub_of_addend(i32 %x, i32 %y) {
  %t1 = add i32 %x, %y
  %t2 = sub i32 %t1, %x
  ret i32 %t2
}

; ---
; counts: rule.sub-of-minuend
; has: sub i32 0, %p1
define i32 @sub_of_minuend(i32 %x, i32 %y) {
  %t1 = sub i32 %x, %y
  %t2 = sub i32 %t1, %x
  ret i32 %t2
}

; ---
; counts: rule.sub-of-own-difference
; has: ret i32 %p1
define i32 @sub_of_own_difference(i32 %x, i32 %y) {
  %t1 = sub i32 %x, %y
  %t2 = sub i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.sub-of-own-sum
; has: sub i32 0, %p1
define i32 @sub_of_own_sum(i32 %x, i32 %y) {
  %t1 = add i32 %x, %y
  %t2 = sub i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.pointer-difference
; has: ret i64 %p0
define i64 @pointer_difference(i64 %w, ptr %p) {
  %t1 = getelementptr i8, ptr %p, i64 %w
  %t2 = ptrtoint ptr %t1 to i64
  %t3 = ptrtoint ptr %p to i64
  %t4 = sub i64 %t2, %t3
  ret i64 %t4
}

; ---
; counts: rule.add-back
; has: ret i32 %p1
define i32 @add_back(i32 %x, i32 %y) {
  %t1 = sub i32 %y, %x
  %t2 = add i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.add-negation
; has: sub i32 %p0, %p1
define i32 @add_negation(i32 %x, i32 %y) {
  %t1 = sub i32 0, %y
  %t2 = add i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.xor-cancel
; has: ret i32 %p1
define i32 @xor_cancel(i32 %x, i32 %y) {
  %t1 = xor i32 %x, %y
  %t2 = xor i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.repeated-operand
; has: and i32 %p0, %p1
define i32 @repeated_operand(i32 %x, i32 %y) {
  %t1 = and i32 %x, %y
  %t2 = and i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.absorption
; has: ret i32 %p0
define i32 @absorption(i32 %x, i32 %y) {
  %t1 = or i32 %x, %y
  %t2 = and i32 %x, %t1
  ret i32 %t2
}

; ---
; counts: rule.join-fields
; has: and i32 %p0, 3855
define i32 @join_fields(i32 %x) {
  %t1 = and i32 %x, 15
  %t2 = and i32 %x, 3840
  %t3 = or i32 %t1, %t2
  ret i32 %t3
}

; ---
; counts: rule.min-or-max-known
; has: and i32 %p0, 15
declare i32 @llvm.smin.i32(i32, i32)
define i32 @min_or_max_known(i32 %x) {
  %t1 = and i32 %x, 15
  %t2 = call i32 @llvm.smin.i32(i32 %t1, i32 20)
  ret i32 %t2
}

; ---
; counts: rule.ashr-of-non-negative
; has: lshr i32 %v1, %p1
define i32 @ashr_of_non_negative(i32 %x, i32 %y) {
  %t1 = and i32 %x, 255
  %t2 = ashr i32 %t1, %y
  ret i32 %t2
}

; ---
; counts: rule.divide-unsigned
; has: udiv i32 %v1, 7
define i32 @divide_unsigned(i32 %x) {
  %t1 = lshr i32 %x, 1
  %t2 = sdiv i32 %t1, 7
  ret i32 %t2
}

; ---
; counts: rule.urem-of-smaller
; has: and i32 %p0, 15
define i32 @urem_of_smaller(i32 %x) {
  %t1 = and i32 %x, 15
  %t2 = urem i32 %t1, 17
  ret i32 %t2
}

; ---
; counts: rule.divide-in-32-bits
; has: zext i32 %v1 to i64
define i64 @divide_in_32_bits(i32 %x, i32 %y) {
  %t1 = zext i32 %x to i64
  %t2 = zext i32 %y to i64
  %t3 = udiv i64 %t1, %t2
  ret i64 %t3
}

; ---
; flags: --passes gvn-memory,dce --emit llvm
; counts: rule.share-with-neighbour
; has: xor i32 %v1, %v2
define i32 @share_with_neighbour(i32 %x) {
  %t1 = mul i32 %x, 12
  %t2 = add i32 %x, 1
  %t3 = mul i32 %t2, 12
  %t4 = xor i32 %t1, %t3
  ret i32 %t4
}

; ---
; flags: --passes gvn,dce --emit llvm
; counts: rule.fold-undef
; has: ret i8 undef
define i8 @fold_undef() {
  %t1 = trunc i32 undef to i8
  ret i8 %t1
}

; ---
; counts: rule.fold-constants
; has: ret i32 42
define i32 @fold_constants() {
  %t1 = mul i32 6, 7
  ret i32 %t1
}

; ---
; flags: --passes gvn,dce
; counts: rule.pair-through-integers
; run: -- u32:1 f32=1 f32=-2
; gives: buffer 0 = 3221240832
define ptx_kernel void @pair_through_integers(ptr %out, float %f, float %g) {
  %low = fptrunc float %f to half
  %high = fptrunc float %g to half
  %low.bits = bitcast half %low to i16
  %high.bits = bitcast half %high to i16
  %low.word = zext i16 %low.bits to i32
  %high.word = zext i16 %high.bits to i32
  %shifted = shl i32 %high.word, 16
  %word = or i32 %shifted, %low.word
  store i32 %word, ptr %out
  ret void
}

; ---
; flags: --passes gvn,dce --emit llvm
; counts: rule.spelled-remainder
; has: srem i32 %p0
define i32 @spelled_remainder(i32 %x, i32 %a, i32 %b) {
  %d = mul i32 %a, %b
  %q = sdiv i32 %x, %d
  %t1 = mul i32 %q, %b
  %t2 = mul i32 %t1, %a
  %r = sub i32 %x, %t2
  ret i32 %r
}

; ---
; counts: rule.narrow-by-range
; has: add nuw nsw i32
define i64 @narrow_by_range(i16 %x, i16 %y) {
  %t1 = zext i16 %x to i64
  %t2 = zext i16 %y to i64
  %t3 = add i64 %t1, %t2
  ret i64 %t3
}
