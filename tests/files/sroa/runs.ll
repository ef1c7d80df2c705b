; flags: --passes sroa
; Accesses of different sizes and types that overlap see each other's bytes.
; run: -- u32:3 u64=0x1122334455667788
; gives: buffer 0 = 1437300616 21931 1065353216
; counts: sroa.objects
define ptx_kernel void @overlapping(ptr %out, i64 %x) {
  %object = alloca [8 x i8], align 8
  %third = getelementptr i8, ptr %object, i32 2
  %upper = getelementptr i8, ptr %object, i32 4
  store i64 %x, ptr %object
  store i8 171, ptr %third
  store float 1.0, ptr %upper
  %low = load i32, ptr %object
  %half = load i16, ptr %third
  %middle = zext i16 %half to i32
  %high = load i32, ptr %upper
  store i32 %low, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %middle, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %high, ptr %out2
  ret void
}

; ---
; A fill, a move onto itself, and a store through a chosen pointer.
; run: -- i32:3 bool=1
; gives: buffer 0 = 4 4 16843009
; run: -- i32:3 bool=0
; gives: buffer 0 = 16843009 16843009 4
define ptx_kernel void @moved(ptr %out, i1 %first) {
  %array = alloca [3 x i32]
  %second = getelementptr i32, ptr %array, i32 1
  call void @llvm.memset.p0.i64(ptr %array, i8 1, i64 12, i1 false)
  %chosen = select i1 %first, ptr %array, ptr %second
  store i32 4, ptr %chosen
  call void @llvm.memmove.p0.p0.i64(ptr %second, ptr %array, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %array, i64 12, i1 false)
  ret void
}

; ---
; A variable index may reach any element.
; run: -- i32:1 i32=1
; gives: buffer 0 = 9
; run: -- i32:1 i32=0
; gives: buffer 0 = 2
define ptx_kernel void @indexed(ptr %out, i32 %index) {
  %array = alloca [2 x i32]
  %second = getelementptr i32, ptr %array, i32 1
  store i32 2, ptr %second
  %any = getelementptr i32, ptr %array, i32 %index
  store i32 9, ptr %any
  %seen = load i32, ptr %second
  store i32 %seen, ptr %out
  ret void
}
