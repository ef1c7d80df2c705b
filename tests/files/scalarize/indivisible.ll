; flags: --passes scalarize --emit llvm
; has: load volatile <4 x float>
; has: store volatile <4 x float>
; has: load atomic i128
; has: cmpxchg ptr

define void @whole(ptr %p) {
  %v = load volatile <4 x float>, ptr %p, align 16
  store volatile <4 x float> %v, ptr %p, align 16
  %w = load atomic i128, ptr %p acquire, align 16
  %old = atomicrmw fadd ptr %p, <2 x float> <float 1.0, float 2.0> monotonic, align 8
  ret void
}

; ---
; has: add i64
; has: cmpxchg ptr
; has: atomicrmw xchg

define void @update(ptr %p) {
  %old = atomicrmw add ptr %p, i128 1 monotonic, align 16
  %older = atomicrmw xchg ptr %p, i128 %old monotonic, align 16
  ret void
}

; ---
; error: an atomic access to i256

define void @too_wide(ptr %p) {
  store atomic i256 1, ptr %p monotonic, align 32
  ret void
}

; ---
; error: the limit is 65536

define void @too_many_parts(ptr %p, ptr %q) {
  %all = load [100000 x i32], ptr %p
  store [100000 x i32] %all, ptr %q
  ret void
}
