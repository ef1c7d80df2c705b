; flags: --passes gvn,dce --emit llvm
; counts: rule.not-of-icmp
; has: icmp sge i32 %p0, %p1
define i1 @not_of_icmp(i32 %x, i32 %y) {
  %t1 = icmp slt i32 %x, %y
  %t2 = xor i1 %t1, true
  ret i1 %t2
}

; ---
; counts: rule.not-of-fcmp
; has: fcmp uge float %p0, %p1
define i1 @not_of_fcmp(float %f, float %g) {
  %t1 = fcmp olt float %f, %g
  %t2 = xor i1 %t1, true
  ret i1 %t2
}

; ---
; counts: rule.identity-zero
; has: ret i32 %p0
define i32 @identity_zero(i32 %x) {
  %t1 = or i32 %x, 0
  ret i32 %t1
}

; ---
; counts: rule.identity-one
; has: ret i32 %p0
define i32 @identity_one(i32 %x) {
  %t1 = mul i32 %x, 1
  ret i32 %t1
}

; ---
; counts: rule.absorb-zero
; has: ret i32 0
define i32 @absorb_zero(i32 %x) {
  %t1 = and i32 %x, 0
  ret i32 %t1
}

; ---
; counts: rule.absorb-ones
; has: ret i32 -1
define i32 @absorb_ones(i32 %x) {
  %t1 = or i32 %x, -1
  ret i32 %t1
}

; ---
; counts: rule.needless-mask
; has: lshr i32 %p0, 24
define i32 @needless_mask(i32 %x) {
  %t1 = lshr i32 %x, 24
  %t2 = and i32 %t1, 255
  ret i32 %t2
}

; ---
; counts: rule.shift-too-far
; has: ret i32 0
define i32 @shift_too_far(i32 %x) {
  %t1 = shl i32 %x, 32
  ret i32 %t1
}

; ---
; counts: rule.sub-constant
; has: add nsw i32 %p0, -5
define i32 @sub_constant(i32 %x) {
  %t1 = sub nsw i32 %x, 5
  ret i32 %t1
}

; ---
; counts: rule.times-minus-one
; has: sub i32 0, %p0
define i32 @times_minus_one(i32 %x) {
  %t1 = mul i32 %x, -1
  ret i32 %t1
}

; ---
; counts: rule.mul-power-of-two
; has: shl nsw i32 %p0, 3
define i32 @mul_power_of_two(i32 %x) {
  %t1 = mul nsw i32 %x, 8
  ret i32 %t1
}

; ---
; counts: rule.udiv-power-of-two
; has: lshr i32 %p0, 3
define i32 @udiv_power_of_two(i32 %x) {
  %t1 = udiv i32 %x, 8
  ret i32 %t1
}

; ---
; counts: rule.urem-power-of-two
; has: and i32 %p0, 7
define i32 @urem_power_of_two(i32 %x) {
  %t1 = urem i32 %x, 8
  ret i32 %t1
}

; ---
; counts: rule.srem-one
; has: ret i32 0
define i32 @srem_one(i32 %x) {
  %t1 = srem i32 %x, 1
  ret i32 %t1
}

; ---
; counts: rule.sdiv-exact
; has: ashr i32 %p0, 3
define i32 @sdiv_exact(i32 %x) {
  %t1 = sdiv exact i32 %x, 8
  ret i32 %t1
}

; ---
; counts: rule.srem-exact
; has: ret i32 0
define i32 @srem_exact(i32 %x) {
  %t1 = shl i32 %x, 3
  %t2 = srem i32 %t1, 8
  ret i32 %t2
}

; ---
; counts: rule.mask-each-arm
; has: select i1 %p0, i32 %v1, i32 1
define i32 @mask_each_arm(i1 %c, i1 %d) {
  %t1 = zext i1 %d to i32
  %t2 = select i1 %c, i32 %t1, i32 7
  %t3 = and i32 %t2, 1
  ret i32 %t3
}

; ---
; counts: rule.fold-each-arm
; has: select i1 %p0, i32 15, i32 45
define i32 @fold_each_arm(i1 %c) {
  %t1 = select i1 %c, i32 3, i32 9
  %t2 = mul i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.field-of-or
; has: and i32 %p1, 255
define i32 @field_of_or(i32 %x, i32 %y) {
  %t1 = shl i32 %x, 8
  %t2 = or i32 %t1, %y
  %t3 = and i32 %t2, 255
  ret i32 %t3
}

; ---
; counts: rule.add-to-minuend
; has: sub i32 15, %p0
define i32 @add_to_minuend(i32 %x) {
  %t1 = sub i32 10, %x
  %t2 = add i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.reassociate-arithmetic
; has: add i32 %p0, -2147483644
define i32 @reassociate_arithmetic(i32 %x) {
  %t1 = add nsw i32 %x, 2147483647
  %t2 = add nsw i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.mul-of-shl
; has: mul i32 %p0, 20
define i32 @mul_of_shl(i32 %x) {
  %t1 = shl i32 %x, 2
  %t2 = mul i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.shl-of-mul
; has: mul i32 %p0, 20
define i32 @shl_of_mul(i32 %x) {
  %t1 = mul i32 %x, 5
  %t2 = shl i32 %t1, 2
  ret i32 %t2
}

; ---
; counts: rule.reassociate-logic
; has: xor i32 %p0, 6
define i32 @reassociate_logic(i32 %x) {
  %t1 = xor i32 %x, 12
  %t2 = xor i32 %t1, 10
  ret i32 %t2
}

; ---
; counts: rule.shl-twice
; has: shl i32 %p0, 5
define i32 @shl_twice(i32 %x) {
  %t1 = shl i32 %x, 2
  %t2 = shl i32 %t1, 3
  ret i32 %t2
}

; ---
; counts: rule.lshr-twice
; has: lshr i32 %p0, 5
define i32 @lshr_twice(i32 %x) {
  %t1 = lshr i32 %x, 2
  %t2 = lshr i32 %t1, 3
  ret i32 %t2
}

; ---
; counts: rule.ashr-twice
; has: ashr i32 %p0, 31
define i32 @ashr_twice(i32 %x) {
  %t1 = ashr i32 %x, 20
  %t2 = ashr i32 %t1, 20
  ret i32 %t2
}

; ---
; counts: rule.shift-up-and-down
; has: and i32 %p0, 255
define i32 @shift_up_and_down(i32 %x) {
  %t1 = shl i32 %x, 24
  %t2 = lshr i32 %t1, 24
  ret i32 %t2
}

; ---
; counts: rule.shift-down-and-up
; has: and i32 %p0, -16
define i32 @shift_down_and_up(i32 %x) {
  %t1 = ashr i32 %x, 4
  %t2 = shl i32 %t1, 4
  ret i32 %t2
}

; ---
; counts: rule.shift-back-exactly
; has: shl nsw i32 %p0, 3
define i32 @shift_back_exactly(i32 %x) {
  %t1 = shl nsw i32 %x, 5
  %t2 = ashr i32 %t1, 2
  ret i32 %t2
}

; ---
; counts: rule.udiv-twice
; has: udiv i32 %p0, 15
define i32 @udiv_twice(i32 %x) {
  %t1 = udiv i32 %x, 3
  %t2 = udiv i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.udiv-of-multiple
; has: mul nuw i32 %p0, 3
define i32 @udiv_of_multiple(i32 %x) {
  %t1 = mul nuw i32 %x, 15
  %t2 = udiv i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.mask-of-sum
; has: and i32 %p0, 31
define i32 @mask_of_sum(i32 %x) {
  %t1 = add i32 %x, 32
  %t2 = and i32 %t1, 31
  ret i32 %t2
}

; ---
; counts: rule.mulhi-power-of-two
; has: lshr i32 %p0, 29
declare i32 @llvm.nvvm.mulhi.ui(i32, i32)
define i32 @mulhi_power_of_two(i32 %x) {
  %t1 = call i32 @llvm.nvvm.mulhi.ui(i32 %x, i32 8)
  ret i32 %t1
}

; ---
; counts: rule.shift-of-sum
; has: lshr i32 %p0, 5
define i32 @shift_of_sum(i32 %x) {
  %t1 = add nuw i32 %x, 64
  %t2 = lshr i32 %t1, 5
  ret i32 %t2
}

; ---
; counts: rule.shift-of-regrouped-sum
; has: add nuw i32 %p0, %p1
define i32 @shift_of_regrouped_sum(i32 %x, i32 %y) {
  %t1 = add nuw i32 %x, 64
  %t2 = add nuw i32 %t1, %y
  %t3 = lshr i32 %t2, 5
  ret i32 %t3
}

; ---
; counts: rule.mask-of-longer-sum
; has: add i32 %p0, %p1
define i32 @mask_of_longer_sum(i32 %x, i32 %y) {
  %t1 = add i32 %x, 64
  %t2 = add i32 %t1, %y
  %t3 = and i32 %t2, 7
  ret i32 %t3
}
