; Softmax over each row of a matrix, with one block for each row.
; Launch it with a multiple of 32 threads in a block. It needs no libdevice.
;
; Each thread keeps a running maximum and a sum of exponentials that is scaled to it. Shuffles merge these
; across a warp, shared memory merges the warps, and a second sweep writes the row.

target triple = "nvptx64-nvidia-cuda"

; The greatest element so far, and the sum of exp(element - greatest).
%partial = type { float, float }

@of_warps = internal addrspace(3) global [32 x %partial] undef, align 8

define ptx_kernel void @softmax(ptr noalias %out, ptr noalias readonly %in, i32 %columns) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %row = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %row.wide = zext i32 %row to i64
  %columns.wide = zext i32 %columns to i64
  %start = mul nuw i64 %row.wide, %columns.wide
  %in.row = getelementptr inbounds float, ptr %in, i64 %start
  %out.row = getelementptr inbounds float, ptr %out, i64 %start
  %nothing = call %partial @empty()
  br label %sum.test

sum.test:
  %i = phi i32 [ %thread, %entry ], [ %i.next, %sum.step ]
  %mine = phi %partial [ %nothing, %entry ], [ %mine.next, %sum.step ]
  %i.inside = icmp slt i32 %i, %columns
  br i1 %i.inside, label %sum.step, label %reduce

sum.step:
  %x.address = getelementptr inbounds float, ptr %in.row, i32 %i
  %x = load float, ptr %x.address, align 4
  %alone = insertvalue %partial { float poison, float 1.0 }, float %x, 0
  %mine.next = call %partial @merge(%partial %mine, %partial %alone)
  %i.next = add nsw i32 %i, %threads
  br label %sum.test

reduce:
  %whole = call %partial @merge_block(%partial %mine, i32 %thread, i32 %threads)
  %greatest = extractvalue %partial %whole, 0
  %sum = extractvalue %partial %whole, 1
  %scale = fdiv float 1.0, %sum
  br label %write.test

write.test:
  %j = phi i32 [ %thread, %reduce ], [ %j.next, %write.step ]
  %j.inside = icmp slt i32 %j, %columns
  br i1 %j.inside, label %write.step, label %done

write.step:
  %y.address = getelementptr inbounds float, ptr %in.row, i32 %j
  %y = load float, ptr %y.address, align 4
  %weight = call float @exp_of_difference(float %y, float %greatest)
  %share = fmul float %weight, %scale
  %share.address = getelementptr inbounds float, ptr %out.row, i32 %j
  store float %share, ptr %share.address, align 4
  %j.next = add nsw i32 %j, %threads
  br label %write.test

done:
  ret void
}

; The least finite float, and a sum of nothing.
define internal %partial @empty() {
  ret %partial { float 0xC7EFFFFFE0000000, float 0.0 }
}

define internal float @exp_of_difference(float %x, float %y) {
  %difference = fsub float %x, %y
  %in.base.two = fmul float %difference, 0x3FF7154760000000
  %power = call float @llvm.nvvm.ex2.approx.f(float %in.base.two)
  ret float %power
}

define internal %partial @merge(%partial %a, %partial %b) {
  %a.greatest = extractvalue %partial %a, 0
  %a.sum = extractvalue %partial %a, 1
  %b.greatest = extractvalue %partial %b, 0
  %b.sum = extractvalue %partial %b, 1
  %greatest = call float @llvm.maxnum.f32(float %a.greatest, float %b.greatest)
  %a.scale = call float @exp_of_difference(float %a.greatest, float %greatest)
  %b.scale = call float @exp_of_difference(float %b.greatest, float %greatest)
  %a.scaled = fmul float %a.sum, %a.scale
  %b.scaled = fmul float %b.sum, %b.scale
  %sum = fadd float %a.scaled, %b.scaled
  %half.made = insertvalue %partial poison, float %greatest, 0
  %merged = insertvalue %partial %half.made, float %sum, 1
  ret %partial %merged
}

define internal %partial @merge_warp(%partial %first) convergent {
entry:
  br label %round

round:
  %distance = phi i32 [ 16, %entry ], [ %distance.next, %round ]
  %mine = phi %partial [ %first, %entry ], [ %merged, %round ]
  %greatest = extractvalue %partial %mine, 0
  %sum = extractvalue %partial %mine, 1
  %other.greatest = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %greatest, i32 %distance, i32 31)
  %other.sum = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %sum, i32 %distance, i32 31)
  %half.made = insertvalue %partial poison, float %other.greatest, 0
  %other = insertvalue %partial %half.made, float %other.sum, 1
  %merged = call %partial @merge(%partial %mine, %partial %other)
  %distance.next = lshr i32 %distance, 1
  %is.last = icmp eq i32 %distance.next, 0
  br i1 %is.last, label %done, label %round

done:
  ret %partial %merged
}

define internal %partial @merge_block(%partial %mine, i32 %thread, i32 %threads) convergent {
entry:
  %of.warp = call %partial @merge_warp(%partial %mine)
  %lane = and i32 %thread, 31
  %is.leader = icmp eq i32 %lane, 0
  br i1 %is.leader, label %publish, label %gather

publish:
  %warp = lshr i32 %thread, 5
  %own.slot = getelementptr inbounds %partial, ptr addrspace(3) @of_warps, i32 %warp
  store %partial %of.warp, ptr addrspace(3) %own.slot, align 8
  br label %gather

gather:
  call void @llvm.nvvm.barrier0()
  %nothing = call %partial @empty()
  %warps = lshr i32 %threads, 5
  %has.slot = icmp ult i32 %lane, %warps
  br i1 %has.slot, label %read, label %finish

read:
  %slot = getelementptr inbounds %partial, ptr addrspace(3) @of_warps, i32 %lane
  %stored = load %partial, ptr addrspace(3) %slot, align 8
  br label %finish

finish:
  %taken = phi %partial [ %stored, %read ], [ %nothing, %gather ]
  %whole = call %partial @merge_warp(%partial %taken)
  ret %partial %whole
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare float @llvm.nvvm.ex2.approx.f(float)
declare float @llvm.maxnum.f32(float, float)
declare float @llvm.nvvm.shfl.sync.bfly.f32(i32, float, i32, i32)
declare void @llvm.nvvm.barrier0()
