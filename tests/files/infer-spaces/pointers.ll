; A kernel's parameter is global, and a cast tells its source. 203 is shared memory in 32 bits.
; flags: --passes infer-spaces,dce --emit llvm
; has: load i32, ptr addrspace(1)
; has: store i32 %v2, ptr addrspace(203)
@tile = internal addrspace(3) global [64 x i32] undef

define ptx_kernel void @f(ptr %in, i64 %i) {
  %x = load i32, ptr %in
  %g = addrspacecast ptr addrspace(3) @tile to ptr
  %p = getelementptr i32, ptr %g, i64 %i
  store i32 %x, ptr %p
  ret void
}

; ---
; The space goes round a loop.
; has: phi ptr addrspace(1)
; has: store i32 0, ptr addrspace(1)
define ptx_kernel void @f(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %p = phi ptr [ %out, %entry ], [ %q, %loop ]
  store i32 0, ptr %p
  %q = getelementptr i32, ptr %p, i64 1
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; A choice between spaces stays generic.
; unchanged
define ptx_kernel void @f(ptr %out, ptr addrspace(3) %s, i1 %c) {
  %g = addrspacecast ptr addrspace(3) %s to ptr
  %p = select i1 %c, ptr %out, ptr %g
  store i32 0, ptr %p
  ret void
}

; ---
; So does a pointer from memory, or from an unknown caller.
; unchanged
define void @f(ptr %table) {
  %p = load ptr, ptr %table
  store i32 0, ptr %p
  ret void
}
