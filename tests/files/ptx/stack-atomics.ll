; flags: -O3
; `atom` does not reach local memory, whatever the index.
; run: -- i32:2 i32=1
; gives: buffer 0 = 20 25
; lacks: atom
define ptx_kernel void @indexed(ptr %out, i32 %index) {
  %counts = alloca [2 x i32]
  store [2 x i32] [i32 10, i32 20], ptr %counts
  %count = getelementptr i32, ptr %counts, i32 %index
  %old = atomicrmw add ptr %count, i32 5 seq_cst
  %new = load i32, ptr %count
  store i32 %old, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %new, ptr %out1
  ret void
}

; ---
; Odd threads count on their own stacks, and even ones together.
; run: --block 4 -- i32:4 i32:1
; gives: buffer 0 = 100 103 100 103
; gives: buffer 1 = 6
define ptx_kernel void @either(ptr %out, ptr %common) {
  %own = alloca i32
  store i32 100, ptr %own
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %odd = trunc i32 %tid to i1
  %count = select i1 %odd, ptr %own, ptr %common
  atomicrmw add ptr %count, i32 3 monotonic
  %left = load i32, ptr %own
  %slot = getelementptr i32, ptr %out, i32 %tid
  store i32 %left, ptr %slot
  ret void
}

; ---
; A function cannot tell whose memory it is given. These operations are loops where they are atomic.
; run: -- u8:4=1,2,3,4 u8:4
; gives: buffer 0 = 1 9 252 4
; gives: buffer 1 = 1 9 252 4
define void @update(ptr %bytes) noinline {
  %second = getelementptr i8, ptr %bytes, i32 1
  cmpxchg ptr %second, i8 2, i8 9 acq_rel acquire
  %third = getelementptr i8, ptr %bytes, i32 2
  atomicrmw nand ptr %third, i8 15 monotonic
  ret void
}

define ptx_kernel void @through_call(ptr %bytes, ptr %out) {
  %copy = alloca i32
  %before = load i32, ptr %bytes
  store i32 %before, ptr %copy
  call void @update(ptr %copy)
  call void @update(ptr %bytes)
  %after = load i32, ptr %copy
  store i32 %after, ptr %out
  ret void
}

; ---
; The address comes back from memory.
; run: -- i32:1 u64:1
; gives: buffer 0 = 7
define ptx_kernel void @through_memory(ptr %out, ptr %mailbox) {
  %own = alloca i32
  store i32 5, ptr %own
  store volatile ptr %own, ptr %mailbox
  %found = load volatile ptr, ptr %mailbox
  store volatile ptr null, ptr %mailbox
  atomicrmw max ptr %found, i32 7 monotonic
  %after = load i32, ptr %own
  store i32 %after, ptr %out
  ret void
}

; ---
; flags: -O3 --arch sm_90
; run: --block 2 -- u64:2 u64:2=5,0
; gives: buffer 0 = 4 1
; gives: buffer 1 = 4 1
; uncovered: .b128
define ptx_kernel void @wide(ptr %out, ptr %common) {
  %own = alloca i128, align 16
  store i128 5, ptr %own, align 16
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %odd = trunc i32 %tid to i1
  %place = select i1 %odd, ptr %own, ptr %common
  %old = atomicrmw xchg ptr %place, i128 3 monotonic, align 16
  cmpxchg ptr %place, i128 4, i128 0 monotonic monotonic, align 16
  cmpxchg ptr %place, i128 3, i128 %old monotonic monotonic, align 16
  atomicrmw add ptr %place, i128 18446744073709551615 monotonic, align 16
  br i1 %odd, label %report, label %end
report:
  %after = load i128, ptr %own, align 16
  store i128 %after, ptr %out, align 16
  br label %end
end:
  ret void
}

; ---
; A kernel that gives away no address of its stack needs no test.
; run: -- i32:1 u64:1 i32=1
; gives: buffer 0 = 9
; lacks: isspacep
define ptx_kernel void @private(ptr %out, ptr %mailbox, i32 %index) {
  %table = alloca [2 x i32]
  store [2 x i32] [i32 8, i32 9], ptr %table
  %entry = getelementptr i32, ptr %table, i32 %index
  %amount = load i32, ptr %entry
  store volatile ptr %out, ptr %mailbox
  %count = load volatile ptr, ptr %mailbox
  store volatile ptr null, ptr %mailbox
  atomicrmw add ptr %count, i32 %amount monotonic
  ret void
}
