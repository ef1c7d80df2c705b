; flags: -O0
; has: .extern .func (.param .align 8 .b8 func_retval0[16]) outside (
; has: .param .b32 outside_param_0
; has: .param .align 4 .b8 outside_param_1[8]
; has: .local .align 8 .b8 __local_depot0[8]
; has: call.uni ($retval), outside, ($param0, $param1);
; has: .callprototype (.param .b32 _) _ (.param .b64 _);
declare { i8, i64 } @outside(i8 signext, ptr byval([2 x i32]))

define ptx_kernel void @caller(i8 %small, ptr %function) {
  %object = alloca [2 x i32]
  %pair = call { i8, i64 } @outside(i8 signext %small, ptr byval([2 x i32]) %object)
  %second = extractvalue { i8, i64 } %pair, 1
  %unused = call i16 %function(i64 %second)
  ret void
}
; ---
; A call follows the definition where the call site has another type.
; has: call.uni nothing, ($param0);
; lacks: $retval
define void @nothing(i32 %a) noinline {
  ret void
}

define ptr @mistaken() {
  %result = call ptr @nothing(i32 1)
  ret ptr %result
}
