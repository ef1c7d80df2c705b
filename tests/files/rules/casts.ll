; flags: --passes gvn,dce --emit llvm
; counts: rule.cast-to-same
; has: ret i32 %p0
define i32 @cast_to_same(i32 %x) {
  %t1 = bitcast i32 %x to float
  %t2 = bitcast float %t1 to i32
  ret i32 %t2
}

; ---
; counts: rule.cast-twice
; has: zext i8 %p0 to i64
define i64 @cast_twice(i8 %b) {
  %t1 = zext i8 %b to i32
  %t2 = zext i32 %t1 to i64
  ret i64 %t2
}

; ---
; counts: rule.sext-of-zext
; has: zext i8 %p0 to i64
define i64 @sext_of_zext(i8 %b) {
  %t1 = zext i8 %b to i32
  %t2 = sext i32 %t1 to i64
  ret i64 %t2
}

; ---
; counts: rule.trunc-of-extension
; has: sext i8 %p0 to i16
define i16 @trunc_of_extension(i8 %b) {
  %t1 = sext i8 %b to i32
  %t2 = trunc i32 %t1 to i16
  ret i16 %t2
}

; ---
; counts: rule.pointer-round-trip
; has: ret ptr %p0
define ptr @pointer_round_trip(ptr %p) {
  %t1 = ptrtoint ptr %p to i64
  %t2 = inttoptr i64 %t1 to ptr
  ret ptr %t2
}

; ---
; counts: rule.float-round-trip
; has: ret float %p0
define float @float_round_trip(float %f) {
  %t1 = fpext float %f to double
  %t2 = fptrunc double %t1 to float
  ret float %t2
}

; ---
; counts: rule.narrow-float-arithmetic
; has: fadd float %p0, %p1
define float @narrow_float_arithmetic(float %f, float %g) {
  %t1 = fpext float %f to double
  %t2 = fpext float %g to double
  %t3 = fadd double %t1, %t2
  %t4 = fptrunc double %t3 to float
  ret float %t4
}

; ---
; counts: rule.zext-of-trunc
; has: and i32 %p0, 255
define i32 @zext_of_trunc(i32 %x) {
  %t1 = trunc i32 %x to i8
  %t2 = zext i8 %t1 to i32
  ret i32 %t2
}

; ---
; counts: rule.sext-of-trunc
; has: ashr i64 %p0, 40
define i64 @sext_of_trunc(i64 %w) {
  %t1 = ashr i64 %w, 40
  %t2 = trunc i64 %t1 to i32
  %t3 = sext i32 %t2 to i64
  ret i64 %t3
}

; ---
; counts: rule.cast-of-select
; has: select i1 %p0, i64 3, i64 -5
define i64 @cast_of_select(i1 %c) {
  %t1 = select i1 %c, i32 3, i32 -5
  %t2 = sext i32 %t1 to i64
  ret i64 %t2
}

; ---
; counts: rule.ptrtoint-of-select
; has: select i1 %p0, i64 %v1, i64 0
define i64 @ptrtoint_of_select(i1 %c, ptr %p) {
  %t1 = select i1 %c, ptr %p, ptr null
  %t2 = ptrtoint ptr %t1 to i64
  ret i64 %t2
}

; ---
; counts: rule.sext-of-non-negative
; has: zext nneg i32 %v1 to i64
define i64 @sext_of_non_negative(i32 %x) {
  %t1 = lshr i32 %x, 1
  %t2 = sext i32 %t1 to i64
  ret i64 %t2
}

; ---
; counts: rule.float-of-extension
; has: sitofp i32 %p0 to float
define float @float_of_extension(i32 %x) {
  %t1 = sext i32 %x to i64
  %t2 = sitofp i64 %t1 to float
  ret float %t2
}

; ---
; counts: rule.trunc-of-mask
; has: trunc i32 %p0 to i8
define i8 @trunc_of_mask(i32 %x) {
  %t1 = and i32 %x, 4095
  %t2 = trunc i32 %t1 to i8
  ret i8 %t2
}

; ---
; counts: rule.trunc-of-or
; has: trunc i32 %p0 to i8
define i8 @trunc_of_or(i32 %x, i32 %y) {
  %t1 = shl i32 %y, 8
  %t2 = or i32 %x, %t1
  %t3 = trunc i32 %t2 to i8
  ret i8 %t3
}

; ---
; counts: rule.narrow-arithmetic
; has: mul i32 %p0, %p1
define i32 @narrow_arithmetic(i32 %x, i32 %y) {
  %t1 = zext i32 %x to i64
  %t2 = sext i32 %y to i64
  %t3 = mul i64 %t1, %t2
  %t4 = trunc i64 %t3 to i32
  ret i32 %t4
}

; ---
; counts: rule.offset-through-integer
; has: getelementptr i8, ptr %p0, i64 12
define ptr @offset_through_integer(ptr %p) {
  %t1 = ptrtoint ptr %p to i64
  %t2 = add i64 %t1, 12
  %t3 = inttoptr i64 %t2 to ptr
  ret ptr %t3
}

; ---
; flags: --passes infer-spaces,gvn,dce --emit llvm
; counts: rule.ptrtoint-of-short
; lacks: to i64
@tile = internal addrspace(3) global [8 x i32] undef
define i32 @ptrtoint_of_short(i32 %x) {
  %t1 = getelementptr inbounds i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 %x
  %t2 = addrspacecast ptr %t1 to ptr addrspace(3)
  %t3 = ptrtoint ptr addrspace(3) %t2 to i64
  %t4 = trunc i64 %t3 to i32
  ret i32 %t4
}
