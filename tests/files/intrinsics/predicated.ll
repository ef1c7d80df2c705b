; flags: --arch sm_90
; Only the active lanes count, and no other divides by zero.
; run: -- i32:22 i32:8=5,0,7,0,3,20,-30,40
; gives: buffer 0 = 0 0 -4 0 -2 0 -37 0 3 0 -30 0 73 20 0 1 0 1 3 20 -30 40
define ptx_kernel void @computes(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %n = extractelement <4 x i32> %b, i32 0
  %x0 = call <4 x i32> @llvm.vp.sdiv.v4i32(<4 x i32> %b, <4 x i32> %a, <4 x i1> %m, i32 %n)
  %r0 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x0, <4 x i32> zeroinitializer, i32 %n)
  store <4 x i32> %r0, ptr %out, align 4
  %x1 = call <4 x i32> @llvm.vp.sub.v4i32(<4 x i32> %b, <4 x i32> %a, <4 x i1> %m, i32 %n)
  %r1 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x1, <4 x i32> zeroinitializer, i32 %n)
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %r1, ptr %o1, align 4
  %x2 = call <4 x i32> @llvm.vp.smin.v4i32(<4 x i32> %b, <4 x i32> %a, <4 x i1> %m, i32 %n)
  %r2 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x2, <4 x i32> zeroinitializer, i32 %n)
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %r2, ptr %o2, align 4
  %r3 = call i32 @llvm.vp.reduce.add.v4i32(i32 100, <4 x i32> %b, <4 x i1> %m, i32 %n)
  %o3 = getelementptr i32, ptr %out, i32 12
  store i32 %r3, ptr %o3, align 4
  %r4 = call i32 @llvm.vp.reduce.smax.v4i32(i32 0, <4 x i32> %b, <4 x i1> splat (i1 true), i32 %n)
  %o4 = getelementptr i32, ptr %out, i32 13
  store i32 %r4, ptr %o4, align 4
  %r5 = call <4 x i1> @llvm.vp.icmp.v4i32(<4 x i32> %a, <4 x i32> %b, metadata !"slt", <4 x i1> splat (i1 true), i32 4)
  %w5 = zext <4 x i1> %r5 to <4 x i32>
  %o5 = getelementptr i32, ptr %out, i32 14
  store <4 x i32> %w5, ptr %o5, align 4
  %r6 = call <4 x i8> @llvm.vp.trunc.v4i8.v4i32(<4 x i32> %b, <4 x i1> splat (i1 true), i32 4)
  %w6 = sext <4 x i8> %r6 to <4 x i32>
  %o6 = getelementptr i32, ptr %out, i32 18
  store <4 x i32> %w6, ptr %o6, align 4
  ret void
}
; ---
; Loads, stores and moves stop at the length.
; run: -- i32:20 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 3 0 -30 0 5 0 -30 0 7 0 5 0 7 0 20 0 5 20 7 40
define ptx_kernel void @moves(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %n = extractelement <4 x i32> %b, i32 0
  %t = alloca <4 x i32>
  store <4 x i32> %b, ptr %t
  %x0 = call <4 x i32> @llvm.vp.load.v4i32.p0(ptr %second, <4 x i1> %m, i32 %n)
  %r0 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x0, <4 x i32> zeroinitializer, i32 %n)
  store <4 x i32> %r0, ptr %out, align 4
  %x1 = call <4 x i32> @llvm.experimental.vp.strided.load.v4i32.p0.i32(ptr %in, i32 12, <4 x i1> %m, i32 %n)
  %r1 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x1, <4 x i32> zeroinitializer, i32 %n)
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %r1, ptr %o1, align 4
  %x2 = call <4 x i32> @llvm.experimental.vp.reverse.v4i32(<4 x i32> %a, <4 x i1> splat (i1 true), i32 %n)
  %r2 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x2, <4 x i32> zeroinitializer, i32 %n)
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %r2, ptr %o2, align 4
  %x3 = call <4 x i32> @llvm.experimental.vp.splice.v4i32(<4 x i32> %a, <4 x i32> %b, i32 -1, <4 x i1> splat (i1 true), i32 %n, i32 4)
  %r3 = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %x3, <4 x i32> zeroinitializer, i32 %n)
  %o3 = getelementptr i32, ptr %out, i32 12
  store <4 x i32> %r3, ptr %o3, align 4
  call void @llvm.vp.store.v4i32.p0(<4 x i32> %a, ptr %t, <4 x i1> %m, i32 %n)
  %r4 = load <4 x i32>, ptr %t
  %o4 = getelementptr i32, ptr %out, i32 16
  store <4 x i32> %r4, ptr %o4, align 4
  ret void
}
