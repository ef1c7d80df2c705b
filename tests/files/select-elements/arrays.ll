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

; ---
; Among eight elements, a bit stands for each.
; has: shl i32 1,
; lacks: alloca
; run: -- i32:1 i32=-5 i32=0
; gives: buffer 0 = 99
; run: -- i32:1 i32=2 i32=7
; gives: buffer 0 = 99
; run: -- i32:1 i32=1 i32=7
; gives: buffer 0 = 17
define ptx_kernel void @eight(ptr %out, i32 %i, i32 %j) {
  %array = alloca [8 x i16], align 2
  store <8 x i16> <i16 10, i16 11, i16 12, i16 13, i16 14, i16 15, i16 16, i16 17>, ptr %array, align 2
  %sixth = getelementptr i16, ptr %array, i32 5
  %written = getelementptr i16, ptr %sixth, i32 %i
  store i16 99, ptr %written
  %read = getelementptr i16, ptr %array, i32 %j
  %x = load i16, ptr %read
  %wide = zext i16 %x to i32
  store i32 %wide, ptr %out
  ret void
}
