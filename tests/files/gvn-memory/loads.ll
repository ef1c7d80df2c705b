; A stored value is forwarded past a store to another space.
; flags: --passes gvn-memory,dce --emit llvm
; has: ret i32 %p2
; lacks: load
define i32 @f(ptr addrspace(1) %p, ptr addrspace(3) %s, i32 %x) {
  store i32 %x, ptr addrspace(1) %p
  store i32 0, ptr addrspace(3) %s
  %r = load i32, ptr addrspace(1) %p
  ret i32 %r
}

; ---
; A load known on every path becomes a phi.
; has: phi i32
; lacks: load
define i32 @f(i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %else
then:
  store i32 1, ptr %p
  br label %join
else:
  store i32 2, ptr %p
  br label %join
join:
  %r = load i32, ptr %p
  ret i32 %r
}

; ---
; A noalias parameter that the kernel never writes is read through the read-only cache.
; flags: -O3
; has: ld.global.nc
define ptx_kernel void @f(ptr noalias %in, ptr %out) {
  %x = load i32, ptr %in
  store i32 %x, ptr %out
  ret void
}

; ---
; One that it writes is not.
; has: ld.global
; lacks: .nc
define ptx_kernel void @f(ptr noalias %p, i64 %i) {
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %p, i64 %i
  store i32 %x, ptr %q
  ret void
}

; ---
; A constant leaves an index that cannot wrap.
; flags: --passes gvn-memory,dce --emit llvm
; has: sext i32 %p1
; has: i64 12
; lacks: add
define i32 @f(ptr %p, i32 %i) {
  %j = add nsw i32 %i, 3
  %k = sext i32 %j to i64
  %q = getelementptr i32, ptr %p, i64 %k
  %r = load i32, ptr %q
  ret i32 %r
}

; ---
; It stays in one that can.
; has: add i32 %p1, 3
; has: sext
define i32 @f(ptr %p, i32 %i) {
  %j = add i32 %i, 3
  %k = sext i32 %j to i64
  %q = getelementptr i32, ptr %p, i64 %k
  %r = load i32, ptr %q
  ret i32 %r
}

; ---
; Two plain parameters may be equal.
; unchanged
define i32 @f(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}

; ---
; Another thread may write before a barrier.
; unchanged
declare void @llvm.nvvm.barrier0()

define i32 @f(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  call void @llvm.nvvm.barrier0()
  %r = load i32, ptr addrspace(3) %p
  ret i32 %r
}

; ---
; Dynamic shared arrays all start at one address.
; unchanged
@a = external addrspace(3) global [0 x i32], align 4
@b = external addrspace(3) global [0 x i32], align 4

define i32 @f() {
  store i32 1, ptr addrspace(3) @a
  store i32 2, ptr addrspace(3) @b
  %r = load i32, ptr addrspace(3) @a
  ret i32 %r
}

; ---
; A store later in the loop reaches the next iteration.
; has: phi
; has: load i32
define void @f(ptr %p, i32 %n) {
entry:
  store i32 1, ptr %p
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %p
  %y = add i32 %x, %i
  store i32 %y, ptr %p
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
