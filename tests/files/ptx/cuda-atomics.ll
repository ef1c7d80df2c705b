; flags: -O3 --arch sm_90
; The functions behind `atomicAdd` and `atomicCAS` are relaxed and reach the device.
; has: atom.global.add.u32
; has: atom.global.cas.b64
; lacks: fence
; lacks: .sys
define internal i32 @_ZL12__iAtomicAddPii(ptr %p, i32 %v) alwaysinline {
  %old = atomicrmw add ptr %p, i32 %v seq_cst
  ret i32 %old
}

define internal i64 @__ullAtomicCAS(ptr %p, i64 %expected, i64 %v) alwaysinline {
  %pair = cmpxchg ptr %p, i64 %expected, i64 %v seq_cst seq_cst
  %old = extractvalue { i64, i1 } %pair, 0
  ret i64 %old
}

define ptx_kernel void @relaxed(ptr %p, ptr %q) {
  call i32 @_ZL12__iAtomicAddPii(ptr %p, i32 1)
  call i64 @__ullAtomicCAS(ptr %q, i64 0, i64 1)
  ret void
}

; ---
; The same order anywhere else was asked for.
; has: fence.sc.sys
; has: atom.acquire.sys.global.add.u32
; has: fence.sc.sys
; has: atom.acquire.sys.global.or.b32
define internal i32 @_ZL11myAtomicAddPii(ptr %p, i32 %v) alwaysinline {
  %old = atomicrmw add ptr %p, i32 %v seq_cst
  ret i32 %old
}

define ptx_kernel void @ordered(ptr %p) {
  call i32 @_ZL11myAtomicAddPii(ptr %p, i32 1)
  atomicrmw or ptr %p, i32 2 seq_cst
  ret void
}

; ---
; `atomicMax_block` on unsigned numbers compares them as such, though clang calls the signed intrinsic.
; run: -- u32:1=5 u32=0x80000000
; gives: buffer 0 = 2147483648
; has: atom.cta.global.max.u32
define internal i32 @_ZL18__uAtomicMax_blockPjj(ptr %p, i32 %v) alwaysinline {
  %old = call i32 @llvm.nvvm.atomic.max.gen.i.cta.i32.p0(ptr %p, i32 %v)
  ret i32 %old
}

define ptx_kernel void @unsigned(ptr %p, i32 %v) {
  call i32 @_ZL18__uAtomicMax_blockPjj(ptr %p, i32 %v)
  ret void
}
