; flags: -O0 --arch sm_90
; has: fence.sc.sys
; has: atom.acquire.sys.global.add.u32
; has: atom.global.add.f64
; has: atom.release.cta.shared.max.s32
; has: ld.acquire.gpu.global.u32
; has: st.relaxed.cluster.global.u32
; has: st.volatile.shared.u32
define void @orders(ptr addrspace(1) %g, ptr addrspace(3) %s, i32 %n) {
  %a = atomicrmw sub ptr addrspace(1) %g, i32 %n seq_cst
  %b = atomicrmw fadd ptr addrspace(1) %g, double 1.0 syncscope("device") monotonic
  %c = atomicrmw max ptr addrspace(3) %s, i32 %n syncscope("block") release
  %d = load atomic i32, ptr addrspace(1) %g syncscope("device") acquire, align 4
  store atomic i32 %d, ptr addrspace(1) %g syncscope("cluster") monotonic, align 4
  store volatile i32 %d, ptr addrspace(3) %s
  ret void
}
; ---
; flags: -O0 --arch sm_50
; has: atom.global.cas.b64
; has: ld.volatile.global.u32
; has: membar.gl
; has: atom.global.cas.b32
; lacks: acquire
define i8 @expanded(ptr addrspace(1) %g) {
  %a = atomicrmw fadd ptr addrspace(1) %g, double 1.0 monotonic
  %b = load atomic i32, ptr addrspace(1) %g syncscope("device") acquire, align 4
  %c = atomicrmw add ptr addrspace(1) %g, i8 1 monotonic
  ret i8 %c
}
; ---
; error: an atomic access must be aligned
define i32 @misaligned(ptr %p) {
  %a = load atomic i32, ptr %p monotonic, align 2
  ret i32 %a
}
; ---
; flags: -O3 --arch sm_90
; ptxas keeps only volatile accesses as they are, so fences give those their order.
; has: ld.volatile.global.u32
; has: ld.volatile.global.u32
; has: fence.acq_rel.cta
; has: fence.acq_rel.gpu
; has: st.volatile.global.u32
; has: fence.sc.sys
; has: st.volatile.global.u32
; lacks: relaxed
define void @volatile(ptr addrspace(1) %g) {
  %a = load atomic volatile i32, ptr addrspace(1) %g monotonic, align 4
  %b = load atomic volatile i32, ptr addrspace(1) %g syncscope("block") acquire, align 4
  store atomic volatile i32 %a, ptr addrspace(1) %g syncscope("device") release, align 4
  store atomic volatile i32 %a, ptr addrspace(1) %g seq_cst, align 4
  ret void
}
