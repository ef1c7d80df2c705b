; flags: --passes gvn-memory,dce
; A load is not reused past a store that may alias, whole or in part.
; run: -- i32:2 i32:1=256 i8:1
; gives: buffer 0 = 256 256
; gives: buffer 2 = 3
; run: -- i32:2 i32:1=256 ptr=1+1
; gives: buffer 0 = 256 768
; gives: buffer 1 = 768
; counts: gvn.loads
define ptx_kernel void @clobbered(ptr %out, ptr %in, ptr %byte) {
  %first = load i32, ptr %in
  %again = load i32, ptr %in
  store i8 3, ptr %byte
  %after = load i32, ptr %in
  store i32 %again, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %after, ptr %out1
  ret void
}

; ---
; A load that is known on every path becomes a phi of the right values.
; run: -- i32:1 i32:1=4 bool=1
; gives: buffer 0 = 9
; gives: buffer 1 = 9
; run: -- i32:1 i32:1=4 bool=0
; gives: buffer 0 = 4
define ptx_kernel void @paths(ptr %out, ptr %cell, i1 %writes) {
  %old = load i32, ptr %cell
  br i1 %writes, label %side, label %join
side:
  store i32 9, ptr %cell
  br label %join
join:
  %new = load i32, ptr %cell
  store i32 %new, ptr %out
  ret void
}

; ---
; A barrier may change all that another thread can reach.
; run: --block 2 -- i32:2 i32:2
; gives: buffer 0 = 8 7
; gives: buffer 1 = 8 7
define ptx_kernel void @barrier(ptr noalias %out, ptr %cells) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr i32, ptr %cells, i32 %tid
  %far = add i32 %tid, 7
  store i32 1, ptr %mine
  call void @llvm.nvvm.barrier0()
  %before = load i32, ptr %mine
  call void @llvm.nvvm.barrier0()
  %other = xor i32 %tid, 1
  %theirs = getelementptr i32, ptr %cells, i32 %other
  store i32 %far, ptr %theirs
  call void @llvm.nvvm.barrier0()
  %after = load i32, ptr %mine
  %product = mul i32 %before, %after
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %product, ptr %own
  ret void
}

; ---
; All dynamic shared arrays start at one address.
; run: --shared 4 -- i32:1
; gives: buffer 0 = 2
@one = external addrspace(3) global [0 x i32]
@other = external addrspace(3) global [0 x i32]
define ptx_kernel void @dynamic(ptr %out) {
  store i32 1, ptr addrspace(3) @one
  store i32 2, ptr addrspace(3) @other
  %seen = load i32, ptr addrspace(3) @one
  store i32 %seen, ptr %out
  ret void
}

; ---
; A stack object whose address has escaped can be written through a loaded pointer.
; run: -- i32:1 u64:1
; gives: buffer 0 = 2
define ptx_kernel void @escaped(ptr %out, ptr %mailbox) {
  %object = alloca i32
  store volatile ptr %object, ptr %mailbox
  store i32 1, ptr %object
  %alias = load volatile ptr, ptr %mailbox
  store volatile ptr null, ptr %mailbox
  store i32 2, ptr %alias
  %seen = load i32, ptr %object
  store i32 %seen, ptr %out
  ret void
}

; ---
; A constant leaves an index only if adding it cannot wrap.
; run: -- i32:1 i32:4=5,6,7,8 u8=255
; gives: buffer 0 = 6
define ptx_kernel void @offset(ptr %out, ptr %in, i8 %index) {
  %sum = add i8 %index, 2
  %wide = zext i8 %sum to i64
  %cell = getelementptr inbounds i32, ptr %in, i64 %wide
  %seen = load i32, ptr %cell
  store i32 %seen, ptr %out
  ret void
}

; ---
; What one iteration stores, the next one loads.
; run: -- i32:1=1 i32=4
; gives: buffer 0 = 81
define ptx_kernel void @carried(ptr %cell, i32 %n) {
entry:
  %start = load i32, ptr %cell
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %old = load i32, ptr %cell
  %new = mul i32 %old, 3
  store i32 %new, ptr %cell
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
