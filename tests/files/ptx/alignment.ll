; flags: -O3
; A variable is aligned for its widest access, and for any that fits once its address is out of sight.
; has: .shared .align 4 .b8 narrow[20]
; has: .shared .align 16 .b8 indexed[36]
; has: .shared .align 8 .b8 stepped[64]
; has: .shared .align 16 .b8 passed[20]
; has: .shared .align 8 .b8 small[12]
; has: .extern .shared .align 16 .b8 dynamic[]
; has: .const .align 16 .b8 weights[16]
; has: .global .align 16 .b8 totals[16]
; has: .extern .global .align 4 .b8 foreign[16]
@narrow = addrspace(3) global [5 x float] undef, align 4
@indexed = addrspace(3) global [9 x float] undef, align 4
@stepped = addrspace(3) global [16 x float] undef, align 4
@passed = addrspace(3) global [5 x float] undef, align 4
@small = addrspace(3) global [3 x float] undef, align 4
@dynamic = external addrspace(3) global [0 x float], align 4
@weights = addrspace(4) externally_initialized global [4 x float] zeroinitializer, align 4
@totals = addrspace(1) global [4 x float] zeroinitializer, align 4
@foreign = external addrspace(1) global [4 x float], align 4

declare void @fill(ptr, ptr, ptr, ptr)

define ptx_kernel void @accesses(i32 %n) {
entry:
  store volatile float 1.0, ptr addrspace(3) @narrow, align 4
  %four = load <4 x float>, ptr addrspace(4) @weights, align 16
  %row = getelementptr <4 x float>, ptr addrspacecast (ptr addrspace(3) @indexed to ptr), i32 %n
  store <4 x float> %four, ptr %row, align 16
  call void @fill(ptr addrspacecast (ptr addrspace(3) @passed to ptr), ptr addrspacecast (ptr addrspace(3) @small to ptr),
                  ptr addrspacecast (ptr addrspace(3) @dynamic to ptr), ptr addrspacecast (ptr addrspace(1) @foreign to ptr))
  br label %loop
loop:
  %at = phi ptr addrspace(3) [ @stepped, %entry ], [ %next, %loop ]
  %word = load volatile i64, ptr addrspace(3) %at, align 8
  %next = getelementptr i64, ptr addrspace(3) %at, i32 1
  %more = icmp ne i64 %word, 0
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; The simulator gives a variable no more alignment than it declares.
; run: -- f32:4
; gives: buffer 0 = 1 2 3 4
@flag = internal addrspace(3) global i32 undef, align 4
@tile = internal addrspace(3) global [4 x float] undef, align 4

define ptx_kernel void @wide(ptr %out) {
  store volatile i32 1, ptr addrspace(3) @flag
  store volatile i64 4611686019492741120, ptr addrspace(3) @tile, align 8
  store volatile i64 4647714816524288000, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i32 8), align 8
  call void @llvm.nvvm.barrier0()
  %all = load <4 x float>, ptr addrspace(3) @tile, align 16
  store <4 x float> %all, ptr %out, align 16
  ret void
}
