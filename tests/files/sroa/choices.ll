; flags: --passes sroa
; The load from the object that is not chosen is only as aligned as that object.
; run: -- i32:1 i32=0 i32=0
; gives: buffer 0 = 7
; counts: sroa.objects
define ptx_kernel void @misaligned_other(ptr %out, i32 %which, i32 %at) {
  %word = alloca i32
  %bytes = alloca [8 x i8], align 4
  store i32 7, ptr %word
  %byte = getelementptr i8, ptr %bytes, i32 %at
  store i8 1, ptr %byte
  %odd = getelementptr i8, ptr %bytes, i64 1
  %is_odd = icmp ne i32 %which, 0
  %chosen = select i1 %is_odd, ptr %odd, ptr %word
  %x = load i32, ptr %chosen, align 4
  store i32 %x, ptr %out
  ret void
}
