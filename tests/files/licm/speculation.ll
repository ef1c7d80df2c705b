; flags: --passes infer-spaces,gvn,loop-simplify,licm,gvn-memory
; A load that might not have run loses its range when it is hoisted, so a later load can reuse it.
; run: -- i32:1 u8:2=200 i32=2 i32=0
; gives: buffer 0 = 50
; run: -- i32:1 u8:2=3 i32=2 i32=1
; gives: buffer 0 = 6
; counts: licm.hoisted
define ptx_kernel void @range(ptr noalias %out, ptr noalias dereferenceable(1) %in, i32 %n, i32 %is_small) {
entry:
  %wanted = icmp ne i32 %is_small, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  br i1 %wanted, label %add, label %latch
add:
  %small = load i8, ptr %in, !range !0
  %term = zext i8 %small to i32
  %more = add i32 %sum, %term
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %add ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  %byte = load i8, ptr %in
  %wide = zext i8 %byte to i32
  %quarter = lshr i32 %wide, 2
  %result = add i32 %total, %quarter
  store i32 %result, ptr %out
  ret void
}
!0 = !{i8 0, i8 4}

; ---
; An address is only as aligned as its object says, where the load did not run.
; run: -- i32:1=9 u8:8=1 ptr=1+1 i32=2 i32=0
; gives: buffer 0 = 0
; run: -- i32:1 u8:8=1 ptr=1+4 i32=2 i32=1
; gives: buffer 0 = 33686018
define ptx_kernel void @alignment(ptr %out, ptr %all, ptr dereferenceable(4) %in, i32 %n, i32 %is_aligned) {
entry:
  %wanted = icmp ne i32 %is_aligned, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  br i1 %wanted, label %add, label %latch
add:
  %word = load i32, ptr %in, align 4
  %more = add i32 %sum, %word
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %add ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  store i32 %total, ptr %out
  ret void
}

; ---
; Memory is invariant only in the launches that run the load.
; run: -- i32:1 i32:1=5 ptr=1 i32=2 i32=0
; gives: buffer 0 = 8
; gives: buffer 1 = 8
; lacks: ld.global.nc
define ptx_kernel void @invariance(ptr %out, ptr align 4 dereferenceable(4) %in, ptr %same, i32 %n, i32 %is_fixed) {
entry:
  %wanted = icmp ne i32 %is_fixed, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  br i1 %wanted, label %add, label %latch
add:
  %fixed = load i32, ptr %in, !invariant.load !0
  %more = add i32 %sum, %fixed
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %add ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  br i1 %wanted, label %done, label %write
write:
  store i32 8, ptr %same
  br label %done
done:
  %now = load i32, ptr %in
  %result = add i32 %total, %now
  store i32 %result, ptr %out
  ret void
}
!0 = !{}

; ---
; flags: --passes loop-simplify,licm --emit llvm
; A weak variable may be missing, and a dynamic shared array may be empty.
; unchanged
@optional = extern_weak addrspace(1) global i32, align 4
@dynamic = external addrspace(3) global [4 x i32], align 4
define i32 @missing(i32 %n, i1 %wanted) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %wanted, label %add, label %latch
add:
  %one = load i32, ptr addrspace(1) @optional
  %other = load i32, ptr addrspace(3) @dynamic
  %both = add i32 %one, %other
  br label %latch
latch:
  %step = phi i32 [ 1, %loop ], [ %both, %add ]
  %next = add i32 %i, %step
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret i32 %next
}

; ---
; A load after a trap does not run in every iteration.
; unchanged
define i32 @trapped(ptr %in, i32 %n, i1 %is_null) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %is_null, label %fail, label %latch
fail:
  call void @llvm.trap()
  br label %latch
latch:
  %step = load i32, ptr %in
  %next = add i32 %i, %step
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret i32 %next
}
declare void @llvm.trap()

; ---
; flags: --passes loop-simplify,licm,stack-slots
; A promoted location is stored after the loop even where its object is not alive, so it cannot share its memory.
; run: -- i32:1 i32=3 i32=0 i32=0
; gives: buffer 0 = 43
; run: -- i32:1 i32=3 i32=1 i32=0
; gives: buffer 0 = 16
; counts: licm.promoted
define ptx_kernel void @not_alive(ptr %out, i32 %n, i32 %mode, i32 %at) {
entry:
  %counter = alloca i32
  %table = alloca [2 x i32]
  %cell = getelementptr i32, ptr %table, i32 %at
  %counts = icmp ne i32 %mode, 0
  br i1 %counts, label %start_counter, label %start_table
start_counter:
  call void @llvm.lifetime.start.p0(ptr %counter)
  store i32 10, ptr %counter
  br label %before
start_table:
  call void @llvm.lifetime.start.p0(ptr %table)
  store i32 40, ptr %cell
  br label %before
before:
  br label %loop
loop:
  %i = phi i32 [ 0, %before ], [ %next, %latch ]
  br i1 %counts, label %count, label %tabulate
count:
  %old = load i32, ptr %counter
  %new = add i32 %old, 2
  store i32 %new, ptr %counter
  br label %latch
tabulate:
  %entry.old = load volatile i32, ptr %cell
  %entry.new = add i32 %entry.old, 1
  store volatile i32 %entry.new, ptr %cell
  br label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  br i1 %counts, label %end_counter, label %end_table
end_counter:
  %counted = load i32, ptr %counter
  store i32 %counted, ptr %out
  ret void
end_table:
  %tabulated = load i32, ptr %cell
  store i32 %tabulated, ptr %out
  ret void
}
declare void @llvm.lifetime.start.p0(ptr)

; ---
; flags: --passes infer-spaces,loop-simplify,licm
; The sweep of a guarded store may wrap round the address space, and end where it began.
; run: -- i32:1 i32=1 i32=5 i32=1073741824
; gives: buffer 0 = 37
; run: -- i32:1 i32=1 i32=9 i32=-536870912
; gives: buffer 0 = 73
; counts: licm.versioned
@cells = internal addrspace(3) global [4 x i32] undef
define ptx_kernel void @wrapping_sweep(ptr %out, i32 %rows, i32 %n, i32 %pitch) {
entry:
  %generic = addrspacecast ptr addrspace(3) @cells to ptr
  %at = sext i32 %rows to i64
  %watched = getelementptr inbounds i32, ptr %generic, i64 %at
  %back = sub i32 0, %pitch
  %start = getelementptr i8, ptr %watched, i32 %back
  store i32 1, ptr %watched
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %writes = icmp eq i32 %i, %rows
  br i1 %writes, label %write, label %latch
write:
  %offset = mul i32 %i, %pitch
  %wide = sext i32 %offset to i64
  %cell = getelementptr i8, ptr %start, i64 %wide
  store i32 3, ptr %cell
  br label %latch
latch:
  %seen = load i32, ptr %watched
  %square = mul i32 %seen, %seen
  %total = add i32 %sum, %square
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  store i32 %total, ptr %out
  ret void
}
