; flags: --passes scalarize --emit llvm
; Halves add in pairs, and divide one by one.
; has: fadd <2 x half>
; has: fadd <2 x half>
; has: fdiv half
; lacks: <4 x half>

define void @halves(ptr %p) {
  %v = load <4 x half>, ptr %p
  %sum = fadd <4 x half> %v, %v
  %ratio = fdiv <4 x half> %sum, %v
  store <4 x half> %ratio, ptr %p
  ret void
}

; ---
; Lanes of i1 share a byte in memory.
; has: load i8
; has: store i8
; lacks: load i1

define void @bits(ptr %p) {
  %v = load <3 x i1>, ptr %p
  %reversed = shufflevector <3 x i1> %v, <3 x i1> poison, <3 x i32> <i32 2, i32 1, i32 0>
  store <3 x i1> %reversed, ptr %p
  ret void
}

; ---
; lacks: extractelement
; lacks: alloca

define i32 @variable_lane(i64 %bits, i32 %new, i32 %at, i32 %from) {
  %v = bitcast i64 %bits to <2 x i32>
  %changed = insertelement <2 x i32> %v, i32 %new, i32 %at
  %lane = extractelement <2 x i32> %changed, i32 %from
  ret i32 %lane
}

; ---
; Inline assembly takes a small vector as one word.
; has: call i32 asm "mov.b32 $0, $1;", "=r,r"(i32

define void @assembly(ptr %p) {
  %v = load <2 x i16>, ptr %p
  %moved = call <4 x i8> asm "mov.b32 $0, $1;", "=r,r"(<2 x i16> %v)
  store <4 x i8> %moved, ptr %p
  ret void
}
