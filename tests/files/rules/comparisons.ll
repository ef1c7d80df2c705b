; flags: --passes gvn,dce --emit llvm
; counts: rule.compare-with-itself
; has: ret i1 true
define i1 @compare_with_itself(i32 %x) {
  %t1 = icmp sle i32 %x, %x
  ret i1 %t1
}

; ---
; counts: rule.compare-known
; has: ret i1 true
define i1 @compare_known(i32 %x) {
  %t1 = and i32 %x, 15
  %t2 = icmp ult i32 %t1, 16
  ret i1 %t2
}

; ---
; counts: rule.compare-extensions
; has: icmp ult i32 %p0, %p1
define i1 @compare_extensions(i32 %x, i32 %y) {
  %t1 = zext i32 %x to i64
  %t2 = zext i32 %y to i64
  %t3 = icmp slt i64 %t1, %t2
  ret i1 %t3
}

; ---
; counts: rule.compare-with-own-sum
; has: icmp sgt i32 %p1, 0
define i1 @compare_with_own_sum(i32 %x, i32 %y) {
  %t1 = add nsw i32 %x, %y
  %t2 = icmp slt i32 %x, %t1
  ret i1 %t2
}

; ---
; counts: rule.index-below-extent
; has: ret i1 true
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
define i1 @index_below_extent() {
  %t1 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %t2 = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %t3 = icmp ult i32 %t1, %t2
  ret i1 %t3
}

; ---
; counts: rule.compare-boolean
; has: xor i1 %p0, true
define i1 @compare_boolean(i1 %c) {
  %t1 = icmp eq i1 %c, false
  ret i1 %t1
}

; ---
; counts: rule.strict-less
; has: icmp slt i32 %p0, 8
define i1 @strict_less(i32 %x) {
  %t1 = icmp sle i32 %x, 7
  ret i1 %t1
}

; ---
; counts: rule.strict-greater
; has: icmp ugt i32 %p0, 6
define i1 @strict_greater(i32 %x) {
  %t1 = icmp uge i32 %x, 7
  ret i1 %t1
}

; ---
; counts: rule.below-one
; has: icmp eq i32 %p0, 0
define i1 @below_one(i32 %x) {
  %t1 = icmp ult i32 %x, 1
  ret i1 %t1
}

; ---
; counts: rule.above-zero
; has: icmp ne i32 %p0, 0
define i1 @above_zero(i32 %x) {
  %t1 = icmp ugt i32 %x, 0
  ret i1 %t1
}

; ---
; counts: rule.compare-zext
; has: icmp ult i32 %p0, 9
define i1 @compare_zext(i32 %x) {
  %t1 = zext i32 %x to i64
  %t2 = icmp slt i64 %t1, 9
  ret i1 %t2
}

; ---
; counts: rule.compare-sext
; has: icmp slt i32 %p0, -9
define i1 @compare_sext(i32 %x) {
  %t1 = sext i32 %x to i64
  %t2 = icmp slt i64 %t1, -9
  ret i1 %t2
}

; ---
; counts: rule.difference-is-zero
; has: icmp eq i32 %p0, %p1
define i1 @difference_is_zero(i32 %x, i32 %y) {
  %t1 = sub i32 %x, %y
  %t2 = icmp eq i32 %t1, 0
  ret i1 %t2
}

; ---
; counts: rule.is-multiple
; has: icmp eq i32 %v1, 0
define i1 @is_multiple(i32 %x) {
  %t1 = srem i32 %x, 8
  %t2 = icmp eq i32 %t1, 0
  ret i1 %t2
}

; ---
; counts: rule.compare-arms-alike
; has: ret i1 false
define i1 @compare_arms_alike(i1 %c) {
  %t1 = select i1 %c, i32 3, i32 12
  %t2 = icmp eq i32 %t1, 5
  ret i1 %t2
}

; ---
; counts: rule.compare-arms-apart
; has: xor i1 %p0, true
define i1 @compare_arms_apart(i1 %c) {
  %t1 = select i1 %c, i32 3, i32 9
  %t2 = icmp eq i32 %t1, 9
  ret i1 %t2
}

; ---
; counts: rule.compare-each-arm
; has: and i1 %p0, %v1
define i1 @compare_each_arm(i1 %c, i1 %d) {
  %t1 = zext i1 %d to i32
  %t2 = select i1 %c, i32 %t1, i32 9
  %t3 = icmp eq i32 %t2, 0
  ret i1 %t3
}

; ---
; counts: rule.compare-offsets
; has: ret i1 true
define i1 @compare_offsets(ptr %p) {
  %t1 = getelementptr inbounds i8, ptr %p, i64 4
  %t2 = getelementptr inbounds i8, ptr %p, i64 8
  %t3 = icmp ult ptr %t1, %t2
  ret i1 %t3
}

; ---
; counts: rule.object-is-not-null
; has: ret i1 false
define i1 @object_is_not_null() {
  %t1 = alloca i32
  %t2 = icmp eq ptr %t1, null
  ret i1 %t2
}

; ---
; counts: rule.compare-in-32-bits
; has: icmp slt i32
define i1 @compare_in_32_bits(i32 %x, i64 %y) {
  %t1 = sext i32 %x to i64
  %t2 = ashr i64 %y, 40
  %t3 = icmp slt i64 %t1, %t2
  ret i1 %t3
}
