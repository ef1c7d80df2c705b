; flags: --arch sm_90
; C++ fills a table's slot for a pure or deleted function from its run-time library, which a GPU does not have.
; lacks: .extern
; run: -- i32:1 i32=0
; gives: buffer 0 = 7
; run: -- i32:1 i32=1
; stops: trap
; run: -- i32:1 i32=2
; stops: trap
@table = internal addrspace(1) constant [3 x ptr] [ptr @nothing, ptr @__cxa_pure_virtual, ptr @__cxa_deleted_virtual]

declare void @__cxa_pure_virtual()
declare void @__cxa_deleted_virtual()

define internal void @nothing() {
  ret void
}

define ptx_kernel void @dispatch(ptr %out, i32 %slot) {
  %place = getelementptr ptr, ptr addrspace(1) @table, i32 %slot
  %callee = load ptr, ptr addrspace(1) %place
  call void %callee()
  store i32 7, ptr %out
  ret void
}
