; Even at -O0, the variables of inlined callees do not pile up past what a thread can have.
; flags: -O0 --set inline.early-size=0
; run: -- u32:1 i32=3
; gives: buffer 0 = 3
; counts: sroa.objects
; lacks: .local
define internal i32 @through_stack(i32 %x) alwaysinline {
  %cells = alloca [2048 x i32]
  store i32 %x, ptr %cells
  %same = load i32, ptr %cells
  ret i32 %same
}
define ptx_kernel void @k(ptr %out, i32 %x) {
  %first = call i32 @through_stack(i32 %x)
  %second = call i32 @through_stack(i32 %first)
  %third = call i32 @through_stack(i32 %second)
  store i32 %third, ptr %out
  ret void
}
