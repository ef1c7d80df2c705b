; flags: --passes gvn,dce --emit llvm
; counts: rule.offset-zero
; has: ret ptr %p1
define ptr @offset_zero(i64 %w, ptr %p) {
  %t1 = sub i64 %w, %w
  %t2 = getelementptr i8, ptr %p, i64 %t1
  ret ptr %t2
}

; ---
; counts: rule.offset-twice
; has: getelementptr i8, ptr %p0, i64 12
define ptr @offset_twice(ptr %p) {
  %t1 = getelementptr inbounds i8, ptr %p, i64 4
  %t2 = getelementptr i8, ptr %t1, i64 8
  ret ptr %t2
}

; ---
; counts: rule.lane-of-pair
; has: fptrunc float %p0 to half
define half @lane_of_pair(float %f) {
  %t1 = fptrunc float %f to half
  %t2 = insertelement <2 x half> zeroinitializer, half %t1, i32 1
  %t3 = extractelement <2 x half> %t2, i32 1
  ret half %t3
}

; ---
; counts: rule.freeze-of-defined
; has: call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define i32 @freeze_of_defined() {
  %t1 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %t2 = freeze i32 %t1
  ret i32 %t2
}

; ---
; counts: rule.pair-of-constants
; has: ret <2 x half> <half 0xH0000, half 0xH4000>
define <2 x half> @pair_of_constants() {
  %t1 = fptrunc float 2.0 to half
  %t2 = insertelement <2 x half> zeroinitializer, half %t1, i32 1
  ret <2 x half> %t2
}

; ---
; counts: rule.pair-of-own-lanes
; has: ret <2 x half> %p0
define <2 x half> @pair_of_own_lanes(<2 x half> %h) {
  %t1 = extractelement <2 x half> %h, i32 0
  %t2 = extractelement <2 x half> %h, i32 1
  %t3 = insertelement <2 x half> poison, half %t1, i32 0
  %t4 = insertelement <2 x half> %t3, half %t2, i32 1
  ret <2 x half> %t4
}
