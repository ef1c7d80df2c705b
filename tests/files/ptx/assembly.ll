; flags: -O0 --arch sm_80
; The version follows the text, a tied operand needs no copy, and narrow lanes share a register.
; has: .version 7.4
; has: ld.global.L2::128B.u32 %r1, [%rd1+16]; // $0
; lacks: mov.b32
; has: add.u32 %r1, %r1,
define i32 @operands(ptr %p, i8 %byte) {
  %loaded = call i32 asm "ld.global.L2::128B.u32 $0, [$1+$2]; // $$0", "=r,l,n"(ptr %p, i32 16)
  %lanes = insertelement <2 x i16> <i16 1, i16 2>, i16 3, i32 0
  %sum = call i32 asm "add.u32 $0, $0, $2;", "=r,0,r"(i32 %loaded, <2 x i16> %lanes)
  ret i32 %sum
}
; ---
; error: PTX has no constraint `x`
define void @unknown(i32 %a) {
  call void asm sideeffect "use $0;", "x"(i32 %a)
  ret void
}
; ---
; error: `$2` names no operand
define void @missing(i32 %a) {
  call void asm sideeffect "use $2;", "r"(i32 %a)
  ret void
}
