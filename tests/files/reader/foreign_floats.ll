; flags: --arch sm_90
; They can be stored, chosen, passed and taken apart as bits.
; run: -- u32:8 i32=1
; gives: buffer 0 = 2 0 0 1073676288 3 2147483648 16383 0
@extended = addrspace(1) global { i8, x86_fp80 } { i8 0, x86_fp80 0xK3FFF8000000000000003 }
define fp128 @either(i1 %first, fp128 %one, fp128 %other) noinline {
  %chosen = select i1 %first, fp128 %one, fp128 %other
  ret fp128 %chosen
}
define ptx_kernel void @moves(ptr %out, i32 %x) {
  %first = icmp ne i32 %x, 0
  %other = bitcast <4 x i32> <i32 1, i32 2, i32 3, i32 4> to fp128
  %chosen = call fp128 @either(i1 %first, fp128 0xL00000000000000023FFF000000000000, fp128 %other)
  %bits = bitcast fp128 %chosen to i128
  store i128 %bits, ptr %out
  %from = getelementptr { i8, x86_fp80 }, ptr addrspace(1) @extended, i32 0, i32 1
  %extended = load x86_fp80, ptr addrspace(1) %from
  %second = getelementptr fp128, ptr %out, i32 1
  store x86_fp80 %extended, ptr %second
  ret void
}
; ---
; The sign is the top bit.
; run: -- u32:12=1,2,3,4,5,6,7,2147483656,0,0,0,0
; gives: buffer 0 = 1 2 3 2147483652 5 6 7 8 1 2 3 2147483652
define ptx_kernel void @signs(ptr %data) {
  %second = getelementptr fp128, ptr %data, i32 1
  %third = getelementptr fp128, ptr %data, i32 2
  %positive = load fp128, ptr %data
  %negative = load fp128, ptr %second
  %negated = fneg fp128 %positive
  %magnitude = call fp128 @llvm.fabs.f128(fp128 %negative)
  %signed = call fp128 @llvm.copysign.f128(fp128 %positive, fp128 %negative)
  store fp128 %negated, ptr %data
  store fp128 %magnitude, ptr %second
  store fp128 %signed, ptr %third
  ret void
}
; ---
; error: a GPU cannot compute with fp128
define fp128 @twice(fp128 %x) {
  %sum = fadd fp128 %x, %x
  ret fp128 %sum
}
; ---
; error: a GPU cannot compute with fp128
define double @narrow(fp128 %x) {
  %narrow = fptrunc fp128 %x to double
  ret double %narrow
}
