; flags: --passes cluster-loads --emit llvm
; The load and its address pass arithmetic and a store to shared memory.
; has: load
; has: getelementptr
; has: load
; has: mul
; has: store
define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %shared, i64 %i) {
  %first = load i32, ptr addrspace(1) %p
  %work = mul i32 %first, 7
  store i32 %work, ptr addrspace(3) %shared
  %cell = getelementptr i8, ptr addrspace(1) %q, i64 %i
  %second = load i32, ptr addrspace(1) %cell
  %sum = add i32 %work, %second
  ret i32 %sum
}

; ---
; The store may write what is loaded.
; unchanged
define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %shared, i64 %i) {
  %first = load i32, ptr addrspace(1) %p
  %work = mul i32 %first, 7
  store i32 %work, ptr addrspace(1) %p
  %second = load i32, ptr addrspace(1) %q
  %sum = add i32 %work, %second
  ret i32 %sum
}

; ---
; Another thread may write it before the barrier.
; unchanged
declare void @llvm.nvvm.barrier0()
define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %shared, i64 %i) {
  %first = load i32, ptr addrspace(1) %p
  %work = mul i32 %first, 7
  call void @llvm.nvvm.barrier0()
  %second = load i32, ptr addrspace(1) %q
  %sum = add i32 %work, %second
  ret i32 %sum
}

; ---
; The address waits for the first load.
; unchanged
define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %shared, i64 %i) {
  %first = load i32, ptr addrspace(1) %p
  %work = mul i32 %first, 7
  %cell = getelementptr i8, ptr addrspace(1) %q, i32 %work
  %second = load i32, ptr addrspace(1) %cell
  %sum = add i32 %work, %second
  ret i32 %sum
}

; ---
; A flag that is acquired guards what follows it.
; unchanged
define i32 @f(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %shared, i64 %i) {
  %first = load i32, ptr addrspace(1) %p
  %work = mul i32 %first, 7
  %flag = load atomic i32, ptr addrspace(3) %shared acquire, align 4
  %second = load i32, ptr addrspace(1) %q
  %sum = add i32 %work, %second
  ret i32 %sum
}
