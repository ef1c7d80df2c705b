; flags: -O3
; Phis that trade places need a temporary, and one that is used after the loop keeps its old value.
; run: -- i32:3 i32=3
; gives: buffer 0 = 3 1 2
define ptx_kernel void @copies(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %c, %loop ]
  %c = phi i32 [ 3, %entry ], [ %a, %loop ]
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %a, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %b, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %i, ptr %out2
  ret void
}

; ---
; Odd widths wrap and compare in their own width.
; run: -- i32:4 i32=0x7FFFFF
; gives: buffer 0 = -8388608 -2796202 1 0
define ptx_kernel void @widths(ptr %out, i32 %x) {
  %narrow = trunc i32 %x to i24
  %wrapped = add i24 %narrow, 1
  %signed = sext i24 %wrapped to i32
  %third = sdiv i24 %wrapped, 3
  %quotient = sext i24 %third to i32
  %fell = icmp slt i24 %wrapped, %narrow
  %flag = zext i1 %fell to i32
  %zeros = call i24 @llvm.ctlz.i24(i24 %wrapped, i1 false)
  %count = zext i24 %zeros to i32
  store i32 %signed, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %quotient, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %flag, ptr %out2
  %out3 = getelementptr i32, ptr %out, i32 3
  store i32 %count, ptr %out3
  ret void
}

; ---
; An atomic operation on a byte leaves its neighbours alone, and a misaligned access is split.
; run: --block 40 -- u8:8=iota ptr=0+1 ptr=0+3
; gives: buffer 0 = 0 25 2 4 3 2 1 7
define ptx_kernel void @narrow(ptr %whole, ptr %byte, ptr %word) {
  atomicrmw add ptr %byte, i8 7 monotonic
  call void @llvm.nvvm.barrier0()
  store i32 16909060, ptr %word, align 1
  ret void
}

; ---
; Where the target lacks it, a conversion from double to bfloat still rounds once.
; flags: -O3 --arch sm_70
; run: -- u16:1 f64=0x3FF0100000000001
; gives: buffer 0 = 16257
define ptx_kernel void @rounding(ptr %out, double %x) {
  %narrow = fptrunc double %x to bfloat
  store bfloat %narrow, ptr %out
  ret void
}

; ---
; Values that are spilled come back, around a loop.
; flags: -O3 --max-regs 15
; run: -- u32:20=iota i32=3
; gives: buffer 0 = 7 15 23 31 39 47 55 63 71 79 87 95 103 111 119 127 135 143 151 159
; counts: allocate.spills
define ptx_kernel void @spills(ptr %cells, i32 %n) {
entry:
  %start = load <20 x i32>, ptr %cells, align 4
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %old = phi <20 x i32> [ %start, %entry ], [ %new, %loop ]
  %twice = add <20 x i32> %old, %old
  %new = or <20 x i32> %twice, splat (i32 1)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store <20 x i32> %new, ptr %cells, align 4
  ret void
}
