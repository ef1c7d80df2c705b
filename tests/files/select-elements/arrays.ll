; flags: --passes select-elements,sroa --emit llvm
; A negative index from inside the array finds its element too.
; lacks: alloca
; run: -- i32:1 i32=-1 i32=1
; gives: buffer 0 = 99
; run: -- i32:1 i32=-1 i32=2
; gives: buffer 0 = 12
; run: -- i32:1 i32=0 i32=0
; gives: buffer 0 = 10
define ptx_kernel void @tiny(ptr %out, i32 %i, i32 %j) {
  %array = alloca [3 x i32], align 4
  store <2 x i32> <i32 10, i32 11>, ptr %array, align 4
  %third = getelementptr i32, ptr %array, i32 2
  store i32 12, ptr %third
  %written = getelementptr i32, ptr %third, i32 %i
  store i32 99, ptr %written
  %read = getelementptr i32, ptr %array, i32 %j
  %x = load i32, ptr %read
  store i32 %x, ptr %out
  ret void
}

; ---
; It has too many elements.
; unchanged
define ptx_kernel void @large(ptr %out, i32 %i, i32 %j) {
  %array = alloca [9 x i32], align 4
  store <2 x i32> <i32 10, i32 11>, ptr %array, align 4
  %third = getelementptr i32, ptr %array, i32 2
  store i32 12, ptr %third
  %written = getelementptr i32, ptr %third, i32 %i
  store i32 99, ptr %written
  %read = getelementptr i32, ptr %array, i32 %j
  %x = load i32, ptr %read
  store i32 %x, ptr %out
  ret void
}

; ---
; Its address escapes.
; unchanged
define ptx_kernel void @escapes(ptr %out, i32 %i, i32 %j) {
  %array = alloca [3 x i32], align 4
  store <2 x i32> <i32 10, i32 11>, ptr %array, align 4
  %third = getelementptr i32, ptr %array, i32 2
  store i32 12, ptr %third
  store ptr %array, ptr %out
  %written = getelementptr i32, ptr %third, i32 %i
  store i32 99, ptr %written
  %read = getelementptr i32, ptr %array, i32 %j
  %x = load i32, ptr %read
  store i32 %x, ptr %out
  ret void
}
