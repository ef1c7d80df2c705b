; flags: --passes infer-spaces,dce --emit llvm
; has: store i1 true
; has: store i1 false
; has: call i1 @llvm.nvvm.isspacep.shared(ptr %p1)
@tile = internal addrspace(3) global [8 x i32] undef
declare i1 @llvm.nvvm.isspacep.shared(ptr)
declare i1 @llvm.nvvm.isspacep.global(ptr)
define void @known_and_unknown(ptr %out, ptr %any, i64 %i) {
  %cell = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 %i
  %shared = call i1 @llvm.nvvm.isspacep.shared(ptr %cell)
  store i1 %shared, ptr %out
  %global = call i1 @llvm.nvvm.isspacep.global(ptr %cell)
  store i1 %global, ptr %out
  %unknown = call i1 @llvm.nvvm.isspacep.shared(ptr %any)
  store i1 %unknown, ptr %out
  ret void
}
