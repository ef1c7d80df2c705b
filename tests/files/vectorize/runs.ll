; flags: --passes gvn-memory,vectorize
; Neighbours merge in the right order, and only as far as their alignment is known.
; run: -- i32:6=1,2,3,4,5,6 ptr=0+4 i32:4
; gives: buffer 1 = 3 2 3 2
; counts: vectorize.accesses
define ptx_kernel void @aligned(ptr %whole, ptr align 4 %in, ptr noalias align 16 %out) {
  %in1 = getelementptr i32, ptr %in, i32 1
  %a = load i32, ptr %in
  %b = load i32, ptr %in1
  store i32 %b, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %a, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %b, ptr %out2
  %out3 = getelementptr i32, ptr %out, i32 3
  store i32 %a, ptr %out3
  ret void
}

; ---
; A load does not move above a store that may alias, nor a store below such a load.
; run: -- i32:2=1,2 ptr=0+4 i32:2 ptr=1
; gives: buffer 0 = 1 7
; gives: buffer 1 = 1 8
define ptx_kernel void @ordered(ptr align 8 %in, ptr %written, ptr align 8 %out, ptr %read) {
  %in1 = getelementptr i32, ptr %in, i32 1
  %out1 = getelementptr i32, ptr %out, i32 1
  %a = load i32, ptr %in, align 8
  store i32 7, ptr %written
  %b = load i32, ptr %in1
  store i32 %a, ptr %out, align 8
  %seen = load i32, ptr %read
  %sum = add i32 %b, %seen
  store i32 %sum, ptr %out1
  ret void
}

; ---
; Three elements are not read as four, and a gap between stores is not written.
; run: -- i32:4=9 i32:3=1,2,3
; gives: buffer 0 = 1 2 9 3
define ptx_kernel void @gaps(ptr noalias align 16 %out, ptr noalias align 16 %in) {
  %in1 = getelementptr i32, ptr %in, i32 1
  %in2 = getelementptr i32, ptr %in, i32 2
  %a = load i32, ptr %in, align 16
  %b = load i32, ptr %in1
  %c = load i32, ptr %in2, align 8
  %out3 = getelementptr i32, ptr %out, i32 3
  store i32 %c, ptr %out3
  store i32 %a, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %b, ptr %out1
  ret void
}
