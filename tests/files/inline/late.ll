; flags: -O3
; The callee is known only once its caller is inlined, and takes as an integer what is passed as a pointer.
; lacks: call
; run: -- i32:1
; gives: buffer 0 = 5
define internal void @outlined(i64 %address) {
  %p = inttoptr i64 %address to ptr
  store i32 5, ptr %p
  ret void
}

define internal void @fork(ptr %task, ptr %argument) {
  %slot = alloca [2 x ptr]
  %second = getelementptr ptr, ptr %slot, i32 1
  store ptr %task, ptr %second
  %callee = load ptr, ptr %second
  call void %callee(ptr %argument)
  ret void
}

define ptx_kernel void @kernel(ptr %out) {
  call void @fork(ptr @outlined, ptr %out)
  ret void
}
