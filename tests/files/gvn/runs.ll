; flags: --passes gvn,dce
; Merged instructions keep only the flags that both have, and only a commutative one may swap its operands.
; run: -- i32:3 i32=2147483647 i32=1
; gives: buffer 0 = 0 2147483646 -2147483646
; counts: gvn.replaced
define ptx_kernel void @flags(ptr %out, i32 %x, i32 %y) {
  %promised = add nsw i32 %x, 1
  %plain = add i32 1, %x
  %grew = icmp sgt i32 %plain, %x
  %flag = zext i1 %grew to i32
  %one = sub i32 %x, %y
  %other = sub i32 %y, %x
  store i32 %flag, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %one, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %other, ptr %out2
  ret void
}

; ---
; No identity that a NaN, an infinity or a negative zero breaks.
; run: -- f32:4=7 f32=-0
; gives: buffer 0 = 0 -0 0 1
; run: -- f32:4=7 f32=inf
; gives: buffer 0 = inf NaN NaN 1
; run: -- f32:4=7 f32=NaN
; gives: buffer 0 = NaN NaN NaN 0
define ptx_kernel void @floats(ptr %out, float %x) {
  %sum = fadd float %x, 0.0
  %product = fmul float %x, 0.0
  %difference = fsub float %x, %x
  %same = fcmp oeq float %x, %x
  %flag = uitofp i1 %same to float
  store float %sum, ptr %out
  %out1 = getelementptr float, ptr %out, i32 1
  store float %product, ptr %out1
  %out2 = getelementptr float, ptr %out, i32 2
  store float %difference, ptr %out2
  %out3 = getelementptr float, ptr %out, i32 3
  store float %flag, ptr %out3
  ret void
}

; ---
; A leader must dominate its use, and what a branch shows holds only behind it.
; run: -- i32:2 i32=3
; gives: buffer 0 = 21 1
; run: -- i32:2 i32=-3
; gives: buffer 0 = -21 0
define ptx_kernel void @dominance(ptr %out, i32 %x) {
  %small = icmp ult i32 %x, 10
  br i1 %small, label %side, label %join
side:
  %early = mul i32 %x, 7
  store i32 %early, ptr %out
  br label %join
join:
  %late = mul i32 %x, 7
  %positive = icmp sge i32 %x, 0
  %flag = zext i1 %positive to i32
  store i32 %late, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %flag, ptr %out1
  ret void
}

; ---
; Equal votes do not merge where other threads take part in the second.
; run: --block 4 -- i32:4
; gives: buffer 0 = 12 12 15 15
define ptx_kernel void @votes(ptr %out) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %all = call i32 @llvm.nvvm.activemask()
  %low = icmp ult i32 %tid, 2
  br i1 %low, label %side, label %join
side:
  %some = call i32 @llvm.nvvm.activemask()
  %rest = xor i32 %all, %some
  br label %join
join:
  %mask = phi i32 [ %all, %entry ], [ %rest, %side ]
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %mask, ptr %own
  ret void
}

; ---
; Arithmetic on a range wraps unless a flag says otherwise.
; run: --block 3 -- i32:3
; gives: buffer 0 = 127 -128 -127
define ptx_kernel void @wraps(ptr %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %narrow = trunc i32 %tid to i8
  %few = and i8 %narrow, 3
  %sum = add i8 %few, 127
  %wide = sext i8 %sum to i32
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %wide, ptr %own
  ret void
}

; ---
; A counter that wraps is not bounded by where it starts, at any limit on iterations.
; flags: --passes gvn,dce -nvvm-max-range-iterations=1
; run: -- i32:1 i32=40
; gives: buffer 0 = 12
define ptx_kernel void @counter(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %byte = phi i8 [ 100, %entry ], [ %stepped, %loop ]
  %count = phi i32 [ 0, %entry ], [ %counted, %loop ]
  %negative = icmp slt i8 %byte, 0
  %one = zext i1 %negative to i32
  %counted = add i32 %count, %one
  %stepped = add i8 %byte, 1
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %counted, ptr %out
  ret void
}

; ---
; One kernel serves all blocks, up to the last thread that a block can have.
; run: --grid 2 --block 1024 -- i32:1
; gives: buffer 0 = 1
define ptx_kernel void @extremes(ptr %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %last = icmp ugt i32 %tid, 1022
  %later = icmp ne i32 %block, 0
  %both = and i1 %last, %later
  %one = zext i1 %both to i32
  atomicrmw add ptr %out, i32 %one monotonic
  ret void
}
