; flags: --passes lower-params
; A struct that is only read is read in place, even at a variable index.
; run: -- {i8=-2 i32:2 i16=7 i16=8} i32=1
; gives: buffer 0 = -2 8
%arguments = type { i8, ptr, [2 x i16] }
define ptx_kernel void @read(ptr byval(%arguments) align 8 %all, i32 %index) {
  %tag = load i8, ptr %all
  %field = getelementptr %arguments, ptr %all, i32 0, i32 1
  %out = load ptr, ptr %field
  %element = getelementptr %arguments, ptr %all, i32 0, i32 2, i32 %index
  %value = load i16, ptr %element
  %first = sext i8 %tag to i32
  %second = sext i16 %value to i32
  store i32 %first, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %second, ptr %out1
  ret void
}

; ---
; One that is written is each thread's own copy.
; run: --block 2 -- i32:2 {i32=5 i32=6}
; gives: buffer 0 = 0 5
define ptx_kernel void @written(ptr %out, ptr byval([2 x i32]) align 4 %pair) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %element = getelementptr i32, ptr %pair, i32 %tid
  store i32 0, ptr %element
  call void @llvm.nvvm.barrier0()
  %seen = load i32, ptr %pair
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %seen, ptr %own
  ret void
}
