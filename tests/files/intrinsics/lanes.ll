; flags: --arch sm_90
; Lanes change places.
; run: -- i32:24 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 8 7 -6 5 -6 7 8 3 8 3 20 -30 -6 7 8 3 -30 40 7 8 0 1 2 3
define ptx_kernel void @moves(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %r0 = call <4 x i32> @llvm.vector.reverse.v4i32(<4 x i32> %a)
  store <4 x i32> %r0, ptr %out, align 4
  %r1 = call <4 x i32> @llvm.vector.splice.v4i32(<4 x i32> %a, <4 x i32> %b, i32 1)
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %r1, ptr %o1, align 4
  %r2 = call <4 x i32> @llvm.vector.splice.v4i32(<4 x i32> %a, <4 x i32> %b, i32 -1)
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %r2, ptr %o2, align 4
  %r3 = call <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32> %a, <4 x i32> %b, i32 3)
  %o3 = getelementptr i32, ptr %out, i32 12
  store <4 x i32> %r3, ptr %o3, align 4
  %half = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %b, i64 2)
  %r4 = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %a, <2 x i32> %half, i64 0)
  %o4 = getelementptr i32, ptr %out, i32 16
  store <4 x i32> %r4, ptr %o4, align 4
  %r5 = call <4 x i32> @llvm.stepvector.v4i32()
  %o5 = getelementptr i32, ptr %out, i32 20
  store <4 x i32> %r5, ptr %o5, align 4
  ret void
}
; ---
; Interleaving, and back.
; run: -- i32:14 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 5 3 5 -6 20 -6 7 -30 7 8 40 8 20 40
define ptx_kernel void @weaves(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %r0 = call <12 x i32> @llvm.vector.interleave3.v12i32(<4 x i32> %a, <4 x i32> %b, <4 x i32> %a)
  store <12 x i32> %r0, ptr %out, align 4
  %pair = call { <2 x i32>, <2 x i32> } @llvm.vector.deinterleave2.v4i32(<4 x i32> %b)
  %r1 = extractvalue { <2 x i32>, <2 x i32> } %pair, 1
  %o1 = getelementptr i32, ptr %out, i32 12
  store <2 x i32> %r1, ptr %o1, align 4
  ret void
}
; ---
; A mask picks lanes.
; run: -- i32:34 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 5 7 8 40 7 1 4 1 1 0 0 0 0 0 0 0 0 0 1 2 -26 62 1 1 1 0 1 1 1 1 1 1 1 0
define ptx_kernel void @picks(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %n = extractelement <4 x i32> %b, i32 0
  %r0 = call <4 x i32> @llvm.experimental.vector.compress.v4i32(<4 x i32> %a, <4 x i1> %m, <4 x i32> %b)
  store <4 x i32> %r0, ptr %out, align 4
  %few = icmp slt <4 x i32> %b, splat (i32 10)
  %r1 = call i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32> %a, <4 x i1> %few, i32 0)
  %o1 = getelementptr i32, ptr %out, i32 4
  store i32 %r1, ptr %o1, align 4
  %off = xor <4 x i1> %m, splat (i1 true)
  %r2 = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %off, i1 false)
  %o2 = getelementptr i32, ptr %out, i32 5
  store i32 %r2, ptr %o2, align 4
  %r3 = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> zeroinitializer, i1 false)
  %o3 = getelementptr i32, ptr %out, i32 6
  store i32 %r3, ptr %o3, align 4
  %r4 = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 1, i32 %n)
  %w4 = zext <4 x i1> %r4 to <4 x i32>
  %o4 = getelementptr i32, ptr %out, i32 7
  store <4 x i32> %w4, ptr %o4, align 4
  %r5 = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 -1, i32 %n)
  %w5 = zext <4 x i1> %r5 to <4 x i32>
  %o5 = getelementptr i32, ptr %out, i32 11
  store <4 x i32> %w5, ptr %o5, align 4
  %r6 = call <4 x i1> @llvm.experimental.vector.match.v4i32.v2i32(<4 x i32> %a, <2 x i32> <i32 8, i32 -6>, <4 x i1> %m)
  %w6 = zext <4 x i1> %r6 to <4 x i32>
  %o6 = getelementptr i32, ptr %out, i32 15
  store <4 x i32> %w6, ptr %o6, align 4
  %r7 = call i32 @llvm.experimental.get.vector.length.i32(i32 %n, i32 2, i1 false)
  %o7 = getelementptr i32, ptr %out, i32 19
  store i32 %r7, ptr %o7, align 4
  %r8 = call <2 x i32> @llvm.vector.partial.reduce.add.v2i32.v4i32(<2 x i32> <i32 1, i32 2>, <4 x i32> %b)
  %o8 = getelementptr i32, ptr %out, i32 20
  store <2 x i32> %r8, ptr %o8, align 4
  %near = getelementptr i32, ptr %in, i32 %n
  %r9 = call <4 x i1> @llvm.loop.dependence.war.mask.v4i1(ptr %in, ptr %near, i64 4)
  %w9 = zext <4 x i1> %r9 to <4 x i32>
  %o9 = getelementptr i32, ptr %out, i32 22
  store <4 x i32> %w9, ptr %o9, align 4
  %r10 = call <4 x i1> @llvm.loop.dependence.war.mask.v4i1(ptr %near, ptr %in, i64 4)
  %w10 = zext <4 x i1> %r10 to <4 x i32>
  %o10 = getelementptr i32, ptr %out, i32 26
  store <4 x i32> %w10, ptr %o10, align 4
  %r11 = call <4 x i1> @llvm.loop.dependence.raw.mask.v4i1(ptr %near, ptr %in, i64 4)
  %w11 = zext <4 x i1> %r11 to <4 x i32>
  %o11 = getelementptr i32, ptr %out, i32 30
  store <4 x i32> %w11, ptr %o11, align 4
  ret void
}
; ---
; Matrices lie column after column.
; run: -- i32:23 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 5 8 -30 -6 3 40 61 22 -390 22 73 -120 -390 -120 2500 5 8 -30 0 -6 3 40 0
define ptx_kernel void @matrices(ptr %out, ptr %in) {
  %wide = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(ptr %in, i64 3, i1 false, i32 2, i32 3)
  %tall = call <6 x i32> @llvm.matrix.transpose.v6i32(<6 x i32> %wide, i32 2, i32 3)
  store <6 x i32> %tall, ptr %out, align 4
  %r1 = call <9 x i32> @llvm.matrix.multiply.v9i32.v6i32.v6i32(<6 x i32> %tall, <6 x i32> %wide, i32 3, i32 2, i32 3)
  %o1 = getelementptr i32, ptr %out, i32 6
  store <9 x i32> %r1, ptr %o1, align 4
  %copy = alloca <8 x i32>
  store <8 x i32> zeroinitializer, ptr %copy
  call void @llvm.matrix.column.major.store.v6i32.i64(<6 x i32> %tall, ptr %copy, i64 4, i1 false, i32 3, i32 2)
  %r2 = load <8 x i32>, ptr %copy
  %o2 = getelementptr i32, ptr %out, i32 15
  store <8 x i32> %r2, ptr %o2, align 4
  ret void
}
