; flags: --passes gvn,gvn
; Poison cannot take the place of undef: the mask must stay, though the product is small where it is not poison.
; run: -- u32:1=9 u32=1073741824 i32=0
; gives: buffer 0 = 0
define ptx_kernel void @select_of_poison(ptr %out, i32 %x, i32 %is_set) {
  %small = and i32 %x, 2147483647
  %product = mul nsw i32 %small, 3
  %wanted = icmp ne i32 %is_set, 0
  %field = select i1 %wanted, i32 %product, i32 undef
  %masked = and i32 %field, 2147483647
  store volatile i32 %masked, ptr %out
  %word = load volatile i32, ptr %out
  %top = lshr i32 %word, 31
  store i32 %top, ptr %out
  ret void
}

; ---
; run: -- u32:1=9 u32=1073741824 i32=0
; gives: buffer 0 = 0
define ptx_kernel void @phi_of_poison(ptr %out, i32 %x, i32 %is_set) {
entry:
  %small = and i32 %x, 2147483647
  %product = mul nsw i32 %small, 3
  %wanted = icmp ne i32 %is_set, 0
  br i1 %wanted, label %set, label %join
set:
  store volatile i32 1, ptr %out
  br label %join
join:
  %field = phi i32 [ %product, %set ], [ undef, %entry ]
  %masked = and i32 %field, 2147483647
  store volatile i32 %masked, ptr %out
  %word = load volatile i32, ptr %out
  %top = lshr i32 %word, 31
  store i32 %top, ptr %out
  ret void
}

; ---
; flags: --passes gvn,gvn-memory
; A store of undef hides the poison that was stored before it.
; run: -- u32:1=9 u32=1073741824
; gives: buffer 0 = 0
define ptx_kernel void @store_over_poison(ptr %out, i32 %x) {
  %small = and i32 %x, 2147483647
  %product = mul nsw i32 %small, 3
  store i32 %product, ptr %out
  store i32 undef, ptr %out
  %field = load i32, ptr %out
  %masked = and i32 %field, 2147483647
  store volatile i32 %masked, ptr %out
  %word = load volatile i32, ptr %out
  %top = lshr i32 %word, 31
  store i32 %top, ptr %out
  ret void
}

; ---
; flags: --passes sroa,gvn
; A byte that is stored into a poison word is not poison.
; run: -- u32:1=9 u32=1073741824 u8=4
; gives: buffer 0 = 4
define ptx_kernel void @byte_over_poison(ptr %out, i32 %x, i8 %byte) {
  %word = alloca i32
  %small = and i32 %x, 2147483647
  %product = mul nsw i32 %small, 3
  %shifted = lshr i32 %product, 7
  store i32 %shifted, ptr %word
  %top = getelementptr i8, ptr %word, i64 3
  store i8 %byte, ptr %top
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %out, ptr align 4 %word, i64 4, i1 false)
  %copied = getelementptr i8, ptr %out, i64 3
  %back = load volatile i8, ptr %copied
  %wide = zext i8 %back to i32
  store i32 %wide, ptr %out
  ret void
}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; ---
; flags: --passes gvn,dce --emit llvm
; An arm takes the place of undef if it is never poison, if the test is poison with it, or under that test.
; has: ret i32 7
; has: ret i32 %p0
; has: store i32 %p0
; lacks: select
define i32 @constant(i1 %c) {
  %x = select i1 %c, i32 undef, i32 7
  ret i32 %x
}
define i32 @tested(i32 %i, i32 %n) {
  %c = icmp slt i32 %i, %n
  %x = select i1 %c, i32 %i, i32 undef
  ret i32 %x
}
define void @guarded(i32 %i, i1 %c, ptr %out) {
entry:
  %x = select i1 %c, i32 %i, i32 undef
  br i1 %c, label %use, label %end
use:
  store i32 %x, ptr %out
  br label %end
end:
  ret void
}
