; flags: -O3
; A struct starts as a copy of a constant that holds shared addresses.
; run: -- i32:1
; gives: buffer 0 = 263
; lacks: .local
%view = type { ptr, i8, i16, ptr }
@tile = internal addrspace(3) global [4 x i32] undef, align 4
@start = private unnamed_addr constant %view {
  ptr addrspacecast (ptr addrspace(3) @tile to ptr), i8 7, i16 256,
  ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 8) }, align 8

define ptx_kernel void @copied(ptr %out) {
  %view = alloca %view, align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %view, ptr align 8 @start, i64 24, i1 false)
  %first = load ptr, ptr %view
  %at.byte = getelementptr %view, ptr %view, i32 0, i32 1
  %byte = load i8, ptr %at.byte
  %at.short = getelementptr %view, ptr %view, i32 0, i32 2
  %short = load i16, ptr %at.short
  %at.third = getelementptr %view, ptr %view, i32 0, i32 3
  %third = load ptr, ptr %at.third
  %low = zext i8 %byte to i32
  %high = zext i16 %short to i32
  %sum = add i32 %low, %high
  store i32 %sum, ptr %third
  call void @llvm.nvvm.barrier0()
  %same = getelementptr i32, ptr %first, i32 2
  %found = load i32, ptr %same
  store i32 %found, ptr %out
  ret void
}

; ---
; A table in constant memory is read at an index that is known only at run time.
; run: -- i32:1 i32=1
; gives: buffer 0 = 2
@ping = internal addrspace(3) global i32 undef
@pong = internal addrspace(3) global i32 undef
@both = private unnamed_addr addrspace(4) constant [2 x ptr] [
  ptr addrspacecast (ptr addrspace(3) @ping to ptr), ptr addrspacecast (ptr addrspace(3) @pong to ptr)], align 8

define ptx_kernel void @indexed(ptr %out, i32 %turn) {
  store i32 1, ptr addrspace(3) @ping
  store i32 2, ptr addrspace(3) @pong
  %entry = getelementptr ptr, ptr addrspace(4) @both, i32 %turn
  %buffer = load ptr, ptr addrspace(4) %entry, !invariant.load !{}
  %found = load i32, ptr %buffer
  store i32 %found, ptr %out
  ret void
}

; ---
; A copy on the stack would not outlive the function.
; error: @tile is in shared memory, so an initialiser cannot hold its address
@tile = internal addrspace(3) global i32 undef
@table = internal constant ptr addrspacecast (ptr addrspace(3) @tile to ptr)

define ptr @escapes() {
  ret ptr @table
}
