; flags: --passes division
; Signed quotients round towards zero, down to the least number.
; run: -- i32:6=1 i32=-2147483648
; gives: buffer 0 = -306783378 -2 715827882 -2 -268435456 0
; run: -- i32:6=1 i32=-13
; gives: buffer 0 = -1 -6 4 -1 -1 -5
; run: -- i32:6=1 i32=2147483647
; gives: buffer 0 = 306783378 1 -715827882 1 268435455 7
; counts: division.rewritten
define ptx_kernel void @signed(ptr %out, i32 %x) {
  %q0 = sdiv i32 %x, 7
  %r0 = srem i32 %x, 7
  %q1 = sdiv i32 %x, -3
  %r1 = srem i32 %x, -3
  %q2 = sdiv i32 %x, 8
  %r2 = srem i32 %x, 8
  store i32 %q0, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %r0, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %q1, ptr %out2
  %out3 = getelementptr i32, ptr %out, i32 3
  store i32 %r1, ptr %out3
  %out4 = getelementptr i32, ptr %out, i32 4
  store i32 %q2, ptr %out4
  %out5 = getelementptr i32, ptr %out, i32 5
  store i32 %r2, ptr %out5
  ret void
}

; ---
; These divisors need a multiplier of one more bit.
; run: -- u64:4=1 u64=18446744073709551615
; gives: buffer 0 = 2635249153387078802 1 1 9223372036854775806
; run: -- u64:4=1 u64=6
; gives: buffer 0 = 0 6 0 6
define ptx_kernel void @unsigned(ptr %out, i64 %x) {
  %q0 = udiv i64 %x, 7
  %r0 = urem i64 %x, 7
  %q1 = udiv i64 %x, 9223372036854775809
  %r1 = urem i64 %x, 9223372036854775809
  store i64 %q0, ptr %out
  %out1 = getelementptr i64, ptr %out, i32 1
  store i64 %r0, ptr %out1
  %out2 = getelementptr i64, ptr %out, i32 2
  store i64 %q1, ptr %out2
  %out3 = getelementptr i64, ptr %out, i32 3
  store i64 %r1, ptr %out3
  ret void
}

; ---
; The short path is only for operands that both fit in 32 bits without a sign.
; run: -- i64:2=1 i64=4294967295 i64=10
; gives: buffer 0 = 429496729 5
; run: -- i64:2=1 i64=4294967301 i64=10
; gives: buffer 0 = 429496730 1
; run: -- i64:2=1 i64=7 i64=4294967297
; gives: buffer 0 = 0 7
; run: -- i64:2=1 i64=-9 i64=2
; gives: buffer 0 = -4 -1
; run: -- i64:2=1 i64=9 i64=-2
; gives: buffer 0 = -4 1
define ptx_kernel void @bypass(ptr %out, i64 %x, i64 %y) {
  %q0 = sdiv i64 %x, %y
  %r0 = srem i64 %x, %y
  store i64 %q0, ptr %out
  %out1 = getelementptr i64, ptr %out, i32 1
  store i64 %r0, ptr %out1
  ret void
}
