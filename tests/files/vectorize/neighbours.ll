; Loads and stores of an aligned pair.
; flags: --passes vectorize --emit llvm
; has: load <2 x float>
; has: store <2 x float>
; lacks: load float
define void @f(ptr %p, ptr %q) {
  %p1 = getelementptr float, ptr %p, i64 1
  %q1 = getelementptr float, ptr %q, i64 1
  %a = load float, ptr %p, align 8
  %b = load float, ptr %p1
  store float %b, ptr %q, align 8
  store float %a, ptr %q1
  ret void
}

; ---
; Bytes are packed.
; has: store i16
; lacks: store i8
define void @f(ptr %p, i8 %x, i8 %y) {
  %p1 = getelementptr i8, ptr %p, i64 1
  store i8 %x, ptr %p, align 2
  store i8 %y, ptr %p1
  ret void
}

; ---
; The alignment is not proven.
; unchanged
define void @f(ptr %p, i32 %x) {
  %p1 = getelementptr i32, ptr %p, i64 1
  store i32 %x, ptr %p
  store i32 %x, ptr %p1
  ret void
}

; ---
; A store between may change the second.
; unchanged
define i32 @f(ptr %p, ptr %q) {
  %p1 = getelementptr i32, ptr %p, i64 1
  %a = load i32, ptr %p, align 8
  store i32 %a, ptr %q
  %b = load i32, ptr %p1
  ret i32 %b
}

; ---
; A load between may see the first.
; unchanged
define void @f(ptr %p, ptr %q) {
  %p1 = getelementptr i32, ptr %p, i64 1
  store i32 1, ptr %p, align 8
  %x = load i32, ptr %q
  store i32 %x, ptr %p1
  ret void
}

; ---
; Nothing passes a barrier.
; unchanged
declare void @llvm.nvvm.barrier0()

define void @f(ptr addrspace(3) %p) {
  %p1 = getelementptr i32, ptr addrspace(3) %p, i64 1
  store i32 1, ptr addrspace(3) %p, align 8
  call void @llvm.nvvm.barrier0()
  store i32 2, ptr addrspace(3) %p1
  ret void
}

; ---
; Volatile accesses keep their width.
; unchanged
define void @f(ptr %p) {
  %p1 = getelementptr i32, ptr %p, i64 1
  store volatile i32 1, ptr %p, align 8
  store volatile i32 2, ptr %p1
  ret void
}
