; flags: --passes gvn,dce --emit llvm
; counts: rule.select-on-constant
; has: ret i32 %p1
define i32 @select_on_constant(i32 %x, i32 %y) {
  %t1 = select i1 false, i32 %x, i32 %y
  ret i32 %t1
}

; ---
; counts: rule.select-same
; has: ret i32 %p0
define i32 @select_same(i32 %x, i1 %c) {
  %t1 = select i1 %c, i32 %x, i32 %x
  ret i32 %t1
}

; ---
; counts: rule.select-undef
; has: ret i32 7
define i32 @select_undef(i1 %c) {
  %t1 = select i1 %c, i32 7, i32 undef
  ret i32 %t1
}

; ---
; counts: rule.select-on-not
; has: select i1 %p2, i32 %p1, i32 %p0
define i32 @select_on_not(i32 %x, i32 %y, i1 %c) {
  %t1 = xor i1 %c, true
  %t2 = select i1 %t1, i32 %x, i32 %y
  ret i32 %t2
}

; ---
; counts: rule.select-in-true-arm
; has: select i1 %p3, i32 %p0, i32 %p2
define i32 @select_in_true_arm(i32 %x, i32 %y, i32 %z, i1 %c) {
  %t1 = select i1 %c, i32 %x, i32 %y
  %t2 = select i1 %c, i32 %t1, i32 %z
  ret i32 %t2
}

; ---
; counts: rule.select-in-false-arm
; has: select i1 %p3, i32 %p2, i32 %p1
define i32 @select_in_false_arm(i32 %x, i32 %y, i32 %z, i1 %c) {
  %t1 = select i1 %c, i32 %x, i32 %y
  %t2 = select i1 %c, i32 %z, i32 %t1
  ret i32 %t2
}

; ---
; counts: rule.select-of-booleans
; has: zext i1 %v2 to i32
define i32 @select_of_booleans(i32 %x, i32 %y, i1 %c, i1 %d) {
  %t1 = icmp eq i32 %x, %y
  %t2 = zext i1 %t1 to i32
  %t3 = zext i1 %d to i32
  %t4 = select i1 %c, i32 %t2, i32 %t3
  ret i32 %t4
}

; ---
; counts: rule.select-is-or
; has: or i1 %p0, %p1
define i1 @select_is_or(i1 %c, i1 %d) {
  %t1 = select i1 %c, i1 true, i1 %d
  ret i1 %t1
}

; ---
; counts: rule.select-is-and
; has: and i1 %p0, %p1
define i1 @select_is_and(i1 %c, i1 %d) {
  %t1 = select i1 %c, i1 %d, i1 false
  ret i1 %t1
}

; ---
; counts: rule.select-is-and-not
; has: and i1 %p1, %v1
define i1 @select_is_and_not(i1 %c, i1 %d) {
  %t1 = select i1 %c, i1 false, i1 %d
  ret i1 %t1
}

; ---
; counts: rule.select-is-or-not
; has: or i1 %p1, %v1
define i1 @select_is_or_not(i1 %c, i1 %d) {
  %t1 = select i1 %c, i1 %d, i1 true
  ret i1 %t1
}

; ---
; counts: rule.select-is-zext
; has: zext i1 %p0 to i32
define i32 @select_is_zext(i1 %c) {
  %t1 = select i1 %c, i32 1, i32 0
  ret i32 %t1
}

; ---
; counts: rule.lexicographic-step
; has: or i1 %v1, %v3
define i1 @lexicographic_step(i32 %x, i32 %y, i1 %d) {
  %t1 = icmp ne i32 %x, %y
  %t2 = icmp slt i32 %x, %y
  %t3 = select i1 %t1, i1 %t2, i1 %d
  ret i1 %t3
}

; ---
; counts: rule.select-of-equals
; has: ret i32 %p1
define i32 @select_of_equals(i32 %x, i32 %y) {
  %t1 = icmp eq i32 %x, %y
  %t2 = select i1 %t1, i32 %x, i32 %y
  ret i32 %t2
}

; ---
; counts: rule.select-is-min-or-max
; has: call i32 @llvm.smin.i32(i32 %p0, i32 7)
define i32 @select_is_min_or_max(i32 %x) {
  %t1 = icmp slt i32 %x, 8
  %t2 = select i1 %t1, i32 %x, i32 7
  ret i32 %t2
}

; ---
; counts: rule.select-is-abs
; has: call i32 @llvm.abs.i32(i32 %p0, i1 false)
define i32 @select_is_abs(i32 %x) {
  %t1 = icmp sgt i32 %x, -1
  %t2 = sub i32 0, %x
  %t3 = select i1 %t1, i32 %x, i32 %t2
  ret i32 %t3
}
