; flags: --arch sm_90
; Active lanes lie side by side.
; run: -- i32:12 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 3 -6 20 -30 5 7 8 40 5 207 8 140
define ptx_kernel void @packs(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %t = alloca <4 x i32>
  store <4 x i32> %b, ptr %t
  %r0 = call <4 x i32> @llvm.masked.expandload.v4i32(ptr %second, <4 x i1> %m, <4 x i32> %a)
  store <4 x i32> %r0, ptr %out, align 4
  call void @llvm.masked.compressstore.v4i32(<4 x i32> %a, ptr %t, <4 x i1> %m)
  %r1 = load <4 x i32>, ptr %t
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %r1, ptr %o1, align 4
  %buckets = getelementptr i32, ptr %t, <4 x i32> <i32 1, i32 0, i32 1, i32 3>
  call void @llvm.experimental.vector.histogram.add.v4p0.i32(<4 x ptr> %buckets, i32 100, <4 x i1> %m)
  %r2 = load <4 x i32>, ptr %t
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %r2, ptr %o2, align 4
  ret void
}
; ---
; A pattern is repeated, and overlapping elements move in either direction.
; run: -- i32:12 i32:8=5,-6,7,8,3,20,-30,40
; gives: buffer 0 = 16908546 258 -30 40 3 3 20 -30 16843009 20 -30 -30
define ptx_kernel void @loops(ptr %out, ptr %in) {
  %a = load <4 x i32>, ptr %in
  %second = getelementptr i32, ptr %in, i32 4
  %b = load <4 x i32>, ptr %second
  %m = icmp sgt <4 x i32> %a, zeroinitializer
  %n = extractelement <4 x i32> %b, i32 0
  %t = alloca <4 x i32>
  store <4 x i32> %b, ptr %t
  call void @llvm.experimental.memset.pattern.p0.i16.i32(ptr %t, i16 258, i32 %n, i1 false)
  %r0 = load <4 x i32>, ptr %t
  store <4 x i32> %r0, ptr %out, align 4
  store <4 x i32> %b, ptr %t
  %next = getelementptr i32, ptr %t, i32 1
  call void @llvm.memmove.element.unordered.atomic.p0.p0.i32(ptr align 4 %next, ptr align 4 %t, i32 12, i32 4)
  %r1 = load <4 x i32>, ptr %t
  %o1 = getelementptr i32, ptr %out, i32 4
  store <4 x i32> %r1, ptr %o1, align 4
  call void @llvm.memmove.element.unordered.atomic.p0.p0.i32(ptr align 4 %t, ptr align 4 %next, i32 12, i32 2)
  call void @llvm.memset.element.unordered.atomic.p0.i32(ptr align 4 %t, i8 1, i32 4, i32 4)
  %r2 = load <4 x i32>, ptr %t
  %o2 = getelementptr i32, ptr %out, i32 8
  store <4 x i32> %r2, ptr %o2, align 4
  ret void
}
