; flags: --passes scalarize
; Carries, signs and shifts cross the words of a wide integer.
; run: -- u64:6 {u64=3 u64=18446744073709551615} {u64=5 u64=1}
; gives: buffer 0 = 15 18446744073709551614 18446744073709551614 18446744073709551613 17870283321406128128 18446744073709551615
define ptx_kernel void @wide(ptr %out, i128 %x, i128 %y) {
  %product = mul i128 %x, %y
  %difference = sub i128 %x, %y
  %amount = and i128 %y, 127
  %shifted = ashr i128 %x, %amount
  store i128 %product, ptr %out
  %out1 = getelementptr i128, ptr %out, i32 1
  store i128 %difference, ptr %out1
  %out2 = getelementptr i128, ptr %out, i32 2
  store i128 %shifted, ptr %out2
  ret void
}

; ---
; Lanes keep their order through a shuffle, a variable index and a cast of their bits.
; run: -- u32:2 u32=0x04030201 i32=2
; gives: buffer 0 = 17367812 13
define ptx_kernel void @lanes(ptr %out, i32 %x, i32 %index) {
  %bytes = bitcast i32 %x to <4 x i8>
  %reversed = shufflevector <4 x i8> %bytes, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %changed = insertelement <4 x i8> %reversed, i8 9, i32 %index
  %word = bitcast <4 x i8> %changed to i32
  %large = icmp ne <4 x i8> %changed, <i8 3, i8 3, i8 3, i8 3>
  %bits = bitcast <4 x i1> %large to i4
  %mask = zext i4 %bits to i32
  store i32 %word, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %mask, ptr %out1
  ret void
}
