; flags: --passes lower-params --emit llvm
; A kernel reads its parameter in place, even at a variable offset.
; has: load i32, ptr addrspace(101)
; lacks: alloca

define ptx_kernel void @reads(ptr byval([8 x i32]) align 4 %table, ptr %out, i64 %index) {
  %address = getelementptr i32, ptr %table, i64 %index
  %value = load i32, ptr %address
  store i32 %value, ptr %out
  ret void
}

; ---
; A device function cannot.
; has: alloca
; has: memcpy

define i32 @indexes(ptr byval([8 x i32]) align 4 %table, i64 %index) {
  %address = getelementptr i32, ptr %table, i64 %index
  %value = load i32, ptr %address
  ret i32 %value
}

; ---
; has: alloca
; has: store i32 1, ptr %

define ptx_kernel void @writes(ptr byval([8 x i32]) align 4 %table) {
  store i32 1, ptr %table
  ret void
}

; ---
; has: addrspacecast ptr addrspace(101)
; lacks: alloca

declare void @inspect(ptr)

define ptx_kernel void @lends(ptr byval([8 x i32]) align 4 "nvvm.grid_constant" %table) {
  call void @inspect(ptr %table)
  ret void
}

; ---
; unchanged

define i32 @plain_pointer(ptr %p) {
  %value = load i32, ptr %p
  ret i32 %value
}
