; flags: --passes gvn,dce --arch sm_80
; An unused shuffle stays, since lanes on another path may be waiting for it. Plain assembly merges and dies.
; has: shfl.sync.idx.b32
; has: cvt.rn.f16.f32
; has: mul.lo.s16 %rs2, %rs1, %rs1
; lacks: brev
define i16 @effects(i32 %n, float %x) {
  %unread = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %n, i32 0, i32 31)
  %dead = call i32 asm "brev.b32 $0, $1;", "=r,r"(i32 %n)
  %first = call i16 asm "cvt.rn.f16.f32 $0, $1;", "=h,f"(float %x)
  %second = call i16 asm "cvt.rn.f16.f32 $0, $1;", "=h,f"(float %x)
  %result = mul i16 %first, %second
  ret i16 %result
}
