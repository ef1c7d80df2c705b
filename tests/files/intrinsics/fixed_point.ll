; flags: --arch sm_90
; Products round down and saturate.
; run: -- i32:20 i32:8=100,-100,-7,2000000001,50,77,3,-5
; gives: buffer 0 = -60 -10 -11 -3 127 -128 -2 -1 -60 118 117 125 -1 -1 46 15 5000 -7700 -21 -2147483648
define ptx_kernel void @multiplies(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %c = trunc <4 x i32> %a to <4 x i8>
  %d = trunc <4 x i32> %b to <4 x i8>
  %r0 = call <4 x i8> @llvm.smul.fix.v4i8(<4 x i8> %c, <4 x i8> %d, i32 1)
  %w0 = sext <4 x i8> %r0 to <4 x i32>
  store <4 x i32> %w0, ptr %out, align 4
  %r1 = call <4 x i8> @llvm.smul.fix.sat.v4i8(<4 x i8> %c, <4 x i8> %d, i32 4)
  %w1 = sext <4 x i8> %r1 to <4 x i32>
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %w1, ptr %o1, align 4
  %r2 = call <4 x i8> @llvm.umul.fix.v4i8(<4 x i8> %c, <4 x i8> %d, i32 1)
  %w2 = sext <4 x i8> %r2 to <4 x i32>
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %w2, ptr %o2, align 4
  %r3 = call <4 x i8> @llvm.umul.fix.sat.v4i8(<4 x i8> %c, <4 x i8> %d, i32 4)
  %w3 = sext <4 x i8> %r3 to <4 x i32>
  %o3 = getelementptr i32, ptr %out, i32 12
  store <4 x i32> %w3, ptr %o3, align 4
  %r4 = call <4 x i32> @llvm.smul.fix.sat.v4i32(<4 x i32> %a, <4 x i32> %b, i32 0)
  %o4 = getelementptr i32, ptr %out, i32 16
  store <4 x i32> %r4, ptr %o4, align 4
  ret void
}
; ---
; So do quotients.
; run: -- i32:20 i32:8=100,-100,-7,2000000001,50,77,3,-5
; gives: buffer 0 = 4 -3 -5 -1 32 -21 -38 -4 4 4 -90 0 32 32 -1 0 512 -333 -598 -2147483648
define ptx_kernel void @divides(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %c = trunc <4 x i32> %a to <4 x i8>
  %d = trunc <4 x i32> %b to <4 x i8>
  %r0 = call <4 x i8> @llvm.sdiv.fix.v4i8(<4 x i8> %c, <4 x i8> %d, i32 1)
  %w0 = sext <4 x i8> %r0 to <4 x i32>
  store <4 x i32> %w0, ptr %out, align 4
  %r1 = call <4 x i8> @llvm.sdiv.fix.sat.v4i8(<4 x i8> %c, <4 x i8> %d, i32 4)
  %w1 = sext <4 x i8> %r1 to <4 x i32>
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %w1, ptr %o1, align 4
  %r2 = call <4 x i8> @llvm.udiv.fix.v4i8(<4 x i8> %c, <4 x i8> %d, i32 1)
  %w2 = sext <4 x i8> %r2 to <4 x i32>
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %w2, ptr %o2, align 4
  %r3 = call <4 x i8> @llvm.udiv.fix.sat.v4i8(<4 x i8> %c, <4 x i8> %d, i32 4)
  %w3 = sext <4 x i8> %r3 to <4 x i32>
  %o3 = getelementptr i32, ptr %out, i32 12
  store <4 x i32> %w3, ptr %o3, align 4
  %r4 = call <4 x i32> @llvm.sdiv.fix.sat.v4i32(<4 x i32> %a, <4 x i32> %b, i32 8)
  %o4 = getelementptr i32, ptr %out, i32 16
  store <4 x i32> %r4, ptr %o4, align 4
  ret void
}
; ---
; The carry-less product.
; run: -- i32:4 i32:8=100,-100,-7,2000000001,50,77,3,-5
; gives: buffer 0 = 8 12 11 -5
define ptx_kernel void @carryless(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %c = trunc <4 x i32> %a to <4 x i8>
  %d = trunc <4 x i32> %b to <4 x i8>
  %r0 = call <4 x i8> @llvm.clmul.v4i8(<4 x i8> %c, <4 x i8> %d)
  %w0 = sext <4 x i8> %r0 to <4 x i32>
  store <4 x i32> %w0, ptr %out, align 4
  ret void
}
