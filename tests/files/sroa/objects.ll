; A field is followed through a copy.
; flags: --passes sroa,gvn,dce --emit llvm
; has: ret i32 %p0
; lacks: alloca
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define i32 @f(i32 %x) {
  %a = alloca [2 x i32]
  %b = alloca [2 x i32]
  %a1 = getelementptr i32, ptr %a, i64 1
  store i32 %x, ptr %a1
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 8, i1 false)
  %b1 = getelementptr i32, ptr %b, i64 1
  %r = load i32, ptr %b1
  ret i32 %r
}

; ---
; A byte goes into its place in a filled word: 0x01010701.
; has: ret i32 16844545
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define i32 @f() {
  %a = alloca i32
  call void @llvm.memset.p0.i64(ptr %a, i8 1, i64 4, i1 false)
  %b = getelementptr i8, ptr %a, i64 1
  store i8 7, ptr %b
  %r = load i32, ptr %a
  ret i32 %r
}

; ---
; A load through a choice of addresses is a choice of values.
; has: select i1 %p0, i32 3, i32 4
; lacks: alloca
define i32 @f(i1 %c) {
  %a = alloca i32
  %b = alloca i32
  store i32 3, ptr %a
  store i32 4, ptr %b
  %p = select i1 %c, ptr %a, ptr %b
  %r = load i32, ptr %p
  ret i32 %r
}

; ---
; An array with a variable index stays in memory.
; flags: --passes sroa --emit llvm
; unchanged
define i32 @f(i64 %i) {
  %a = alloca [4 x i32]
  store i32 1, ptr %a
  %p = getelementptr i32, ptr %a, i64 %i
  %r = load i32, ptr %p
  ret i32 %r
}

; ---
; The pointer that is not chosen may be invalid.
; unchanged
define i32 @f(i1 %c, ptr %q) {
  %a = alloca i32
  store i32 3, ptr %a
  %p = select i1 %c, ptr %a, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}
