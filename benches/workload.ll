; A kernel as a front end leaves it, with work for every pass. The benchmarks copy it many times, and give each
; copy's number to the names that end in `_N`.

@flush_N = private addrspace(4) constant [11 x i8] c"__CUDA_FTZ\00"
@tile_N = internal addrspace(3) global [256 x float] undef, align 4

define internal float @clamp_N(float %x) {
entry:
  %result = alloca float
  store float %x, ptr %result
  %flushes = call i32 @__nvvm_reflect(ptr addrspacecast (ptr addrspace(4) @flush_N to ptr))
  %is.exact = icmp eq i32 %flushes, 0
  br i1 %is.exact, label %limit, label %done
limit:
  %old = load float, ptr %result
  %is.negative = fcmp olt float %old, 0.0
  %new = select i1 %is.negative, float 0.0, float %old
  store float %new, ptr %result
  br label %done
done:
  %value = load float, ptr %result
  ret float %value
}

define internal ptr @element_N(ptr %view, i32 %index) {
  %view.slot = alloca ptr
  %index.slot = alloca i32
  store ptr %view, ptr %view.slot
  store i32 %index, ptr %index.slot
  %this = load ptr, ptr %view.slot
  %fields = load { ptr, i64, i32 }, ptr %this
  %data = extractvalue { ptr, i64, i32 } %fields, 0
  %stride = extractvalue { ptr, i64, i32 } %fields, 1
  %narrow = load i32, ptr %index.slot
  %wide = sext i32 %narrow to i64
  %offset = mul nsw i64 %wide, %stride
  %address = getelementptr inbounds float, ptr %data, i64 %offset
  ret ptr %address
}

define ptx_kernel void @filter_N(ptr byval({ ptr, i64, i32 }) align 8 %source, ptr %out, ptr %report, <4 x float> %taps) {
entry:
  %view = alloca { ptr, i64, i32 }, align 8
  %i = alloca i32
  %sum = alloca <4 x float>
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %view, ptr align 8 %source, i64 24, i1 false)
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %thread, ptr %i
  store <4 x float> zeroinitializer, ptr %sum
  br label %test
test:
  %at = load i32, ptr %i
  %length.address = getelementptr inbounds { ptr, i64, i32 }, ptr %view, i32 0, i32 2
  %length = load i32, ptr %length.address
  %inside = icmp slt i32 %at, %length
  br i1 %inside, label %step, label %done
step:
  %index = load i32, ptr %i
  %address = call ptr @element_N(ptr %view, i32 %index)
  %raw = load float, ptr %address
  %x = call float @clamp_N(float %raw)
  %slot = getelementptr inbounds float, ptr addrspacecast (ptr addrspace(3) @tile_N to ptr), i32 %thread
  store float %x, ptr %slot
  %first = insertelement <4 x float> poison, float %x, i32 0
  %all = shufflevector <4 x float> %first, <4 x float> poison, <4 x i32> zeroinitializer
  %products = fmul <4 x float> %all, %taps
  %before = load <4 x float>, ptr %sum
  %after = fadd <4 x float> %before, %products
  store <4 x float> %after, ptr %sum
  %again = load i32, ptr %i
  %next = add nsw i32 %again, 256
  store i32 %next, ptr %i
  br label %test
done:
  %total = load <4 x float>, ptr %sum
  %target = getelementptr inbounds <4 x float>, ptr %out, i32 %thread
  store <4 x float> %total, ptr %target
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %report, ptr align 8 %out, i64 64, i1 false)
  ret void
}
