; flags: --arch sm_90
; A 16-bit float is two bytes, and each lane of a mask is one.
; has: (.param .align 2 .b8 func_retval0[2]) small(
; has: .param .align 2 .b8 small_param_0[2]
; has: .param .align 4 .b8 small_param_1[4]
; has: .param .align 32 .b8 small_param_2[32]
define half @small(bfloat %x, <4 x i1> %mask, i256 %wide) {
  %same = bitcast bfloat %x to half
  ret half %same
}
; ---
; has: .callprototype (.param .align 16 .b8 _[8]) _ (.param .b32 _, .param .align 8 .b8 _[8])
define void @indirect(ptr %function) {
  call { i32, i32 } %function(i32 1, { i32, i32 } undef), !callalign !{i32 16, i32 u0x20008}
  ret void
}
; ---
; has: .target sm_90, texmode_independent
; has: .param .u64 .ptr .global .align 4 spaces_param_0
; has: .param .u64 .ptr .shared .align 16 spaces_param_1
; has: .param .u64 .ptr .const .align 1 spaces_param_2
; has: .param .u64 .ptr .texref spaces_param_3
; has: .param .u64 .ptr .samplerref spaces_param_4
target triple = "nvptx64-nvidia-nvcl"
define ptx_kernel void @spaces(ptr addrspace(1) align 4 %a, ptr addrspace(3) align 16 %b, ptr addrspace(4) %c, i64 %d, i64 %e) {
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{ptr @spaces, !"rdoimage", i32 3, !"sampler", i32 4}
