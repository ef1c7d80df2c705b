; flags: -O3 --arch sm_90
; has: .version 8.0
; has: barrier.cluster.arrive;
; has: barrier.cluster.arrive.relaxed;
; has: barrier.cluster.wait;
; has: membar.cta;
; has: fence.sc.cluster;
define void @cluster() {
  call void @llvm.nvvm.cluster.barrier(i32 0)
  call void @llvm.nvvm.cluster.barrier(i32 16)
  call void @llvm.nvvm.cluster.barrier(i32 1)
  call void @llvm.nvvm.membar(i32 1)
  call void @llvm.nvvm.membar(i32 4)
  ret void
}
; ---
; has: isspacep.param
; has: isspacep.shared::cluster
define i1 @spaces(ptr %p) {
  %constant = call i1 @llvm.nvvm.isspacep.grid_const(ptr %p)
  %shared = call i1 @llvm.nvvm.isspacep.cluster_shared(ptr %p)
  %either = or i1 %constant, %shared
  ret i1 %either
}
; ---
; error: operand 1 of llvm.nvvm.cluster.barrier cannot be 17
define void @relaxed_wait() {
  call void @llvm.nvvm.cluster.barrier(i32 17)
  ret void
}
; ---
; flags: -O3 --arch sm_80
; error: the first target that has it is sm_90
define void @no_clusters() {
  call void @llvm.nvvm.membar(i32 4)
  ret void
}
; ---
; Each element of a product of ones is the sum of 16 of them, added here to the 2 that was there.
; run: --block 32 -- f16:256=1 f16:256=2 f16:2
; gives: buffer 2 = 18 18
%eight = type { i32, i32, i32, i32, i32, i32, i32, i32 }
%four = type { i32, i32, i32, i32 }
@result = internal addrspace(3) global [256 x half] undef, align 32

define ptx_kernel void @product(ptr %ones, ptr %twos, ptr %out) {
  %a = call %eight @llvm.nvvm.hmma.m16n16k16.ld.a.p0(ptr %ones, i32 16, i32 0)
  %b = call %eight @llvm.nvvm.hmma.m16n16k16.ld.b.p0(ptr %ones, i32 16, i32 1)
  %c = call %four @llvm.nvvm.hmma.m16n16k16.ld.c.f16.p0(ptr %twos, i32 16, i32 0)
  %x = extractvalue %eight %a, 0
  %y = extractvalue %eight %b, 7
  %z = extractvalue %four %c, 3
  %d = call %four @llvm.nvvm.hmma.m16n16k16.mma.f16.f16(i32 1, i32 0,
      i32 %x, i32 %x, i32 %x, i32 %x, i32 %x, i32 %x, i32 %x, i32 %x,
      i32 %y, i32 %y, i32 %y, i32 %y, i32 %y, i32 %y, i32 %y, i32 %y, i32 %z, i32 %z, i32 %z, i32 %z)
  %w = extractvalue %four %d, 2
  call void @llvm.nvvm.hmma.m16n16k16.st.c.f16.p3(ptr addrspace(3) @result, i32 16, i32 0, i32 %w, i32 %w, i32 %w, i32 %w)
  call void @llvm.nvvm.barrier0()
  %pair = load i32, ptr addrspace(3) @result
  store i32 %pair, ptr %out
  ret void
}
