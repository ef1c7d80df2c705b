; flags: --passes dse
; A store that is overwritten in part keeps its other bytes, and one that is covered by pieces goes.
; run: -- u8:8=9
; gives: buffer 0 = 1 170 3 4 7 0 8 0
; counts: dse.merged
define ptx_kernel void @partial(ptr %out) {
  store i32 67305985, ptr %out
  %second = getelementptr i8, ptr %out, i32 1
  store i8 170, ptr %second
  %upper = getelementptr i8, ptr %out, i32 4
  %last = getelementptr i8, ptr %out, i32 6
  store i32 -1, ptr %upper
  store i16 7, ptr %upper
  store i16 8, ptr %last
  ret void
}

; ---
; A store that may alias kills nothing, and a load that may alias keeps the store before it.
; run: -- i32:2 i32:2
; gives: buffer 0 = 3 0
; gives: buffer 1 = 2 2
; run: -- i32:2 ptr=0
; gives: buffer 0 = 3 1
define ptx_kernel void @aliases(ptr %p, ptr %q) {
  store i32 2, ptr %q
  store i32 1, ptr %p
  %seen = load i32, ptr %q
  store i32 3, ptr %p
  %q1 = getelementptr i32, ptr %q, i32 1
  store i32 %seen, ptr %q1
  ret void
}

; ---
; It must be overwritten on every path.
; run: -- i32:1 bool=0
; gives: buffer 0 = 1
; run: -- i32:1 bool=1
; gives: buffer 0 = 2
define ptx_kernel void @one_path(ptr %out, i1 %again) {
  store i32 1, ptr %out
  br i1 %again, label %second, label %end
second:
  store i32 2, ptr %out
  br label %end
end:
  ret void
}

; ---
; Other threads read what nothing in this one does.
; run: --block 2 -- i32:2
; gives: buffer 0 = 11 10
@cells = addrspace(3) global [2 x i32] undef
define ptx_kernel void @published(ptr %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr i32, ptr addrspace(3) @cells, i32 %tid
  %value = add i32 %tid, 10
  store i32 %value, ptr addrspace(3) %mine
  call void @llvm.nvvm.barrier0()
  %other = xor i32 %tid, 1
  %theirs = getelementptr i32, ptr addrspace(3) @cells, i32 %other
  %seen = load i32, ptr addrspace(3) %theirs
  call void @llvm.nvvm.barrier0()
  store i32 0, ptr addrspace(3) %mine
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %seen, ptr %own
  ret void
}

; ---
; One pointer value is another address in each iteration.
; run: -- i32:4 i32=3
; gives: buffer 0 = 5 5 9 0
define ptx_kernel void @iterations(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %cell = getelementptr i32, ptr %out, i32 %i
  store i32 5, ptr %cell
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 9, ptr %cell
  ret void
}

; ---
; A copy that is covered at both ends is shortened in its source too.
; run: -- u32:6 u32:6=1,2,3,4,5,6
; gives: buffer 0 = 8 0 3 4 5 9
define ptx_kernel void @shortened(ptr noalias %out, ptr noalias %in) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %out, ptr align 4 %in, i64 24, i1 false)
  store i64 8, ptr %out
  %last = getelementptr i32, ptr %out, i32 5
  store i32 9, ptr %last
  ret void
}
