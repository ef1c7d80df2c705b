; flags: --arch sm_86 --ftz
; The answers are those of the target and the options.
; run: -- i32:2
; gives: buffer 0 = 860 1
@architecture = private constant [12 x i8] c"__CUDA_ARCH\00"
@flushing = private constant [11 x i8] c"__CUDA_FTZ\00"
declare i32 @__nvvm_reflect(ptr)
define ptx_kernel void @answers(ptr %out) {
  %version = call i32 @__nvvm_reflect(ptr @architecture)
  %flushes = call i32 @__nvvm_reflect(ptr @flushing)
  store i32 %version, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %flushes, ptr %out1
  ret void
}
