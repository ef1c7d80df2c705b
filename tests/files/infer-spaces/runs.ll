; flags: --passes infer-spaces,dce
; A pointer that may be in either of two spaces stays generic, and one that cannot is resolved.
; run: -- i32:2 bool=1
; gives: buffer 0 = 0 6
; run: -- i32:2 bool=0
; gives: buffer 0 = 6 4
; counts: infer-spaces.uses
@cell = addrspace(3) global i32 undef
define ptx_kernel void @either(ptr %out, i1 %shared) {
  %generic = addrspacecast ptr addrspace(3) @cell to ptr
  store i32 4, ptr %generic
  %chosen = select i1 %shared, ptr %generic, ptr %out
  store i32 6, ptr %chosen
  %seen = load i32, ptr %generic
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %seen, ptr %second
  ret void
}

; ---
; A pointer changes its space on the back edge, and callers pass pointers into different spaces.
; run: -- i32:1=5 i32=3
; gives: buffer 0 = 28
define internal void @bump(ptr %cell) noinline {
  %old = load i32, ptr %cell
  %new = add i32 %old, 1
  store i32 %new, ptr %cell
  ret void
}
define ptx_kernel void @changing(ptr %out, i32 %n) {
entry:
  %local = alloca i32
  store i32 1, ptr %local
  call void @bump(ptr %local)
  call void @bump(ptr %out)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %cell = phi ptr [ %local, %entry ], [ %out, %loop ]
  %old = load i32, ptr %cell
  %new = shl i32 %old, 1
  store i32 %new, ptr %cell
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  %mine = load i32, ptr %local
  %sum = add i32 %mine, %new
  store i32 %sum, ptr %out
  ret void
}
