; flags: --passes hoist-regions --emit llvm
; The region moves, with the product that waited for it.
; has: udiv
; has: mul i32
; has: phi i32 [ 0,
define ptx_kernel void @moves(ptr %out, i32 %n, i32 %x, i32 %d) {
entry:
  %safe = icmp ne i32 %d, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  br i1 %safe, label %divide, label %join
divide:
  %q = udiv i32 %x, %d
  br label %join
join:
  %k = phi i32 [ %q, %divide ], [ 5, %loop ]
  %scaled = mul i32 %k, 10
  %sum = add i32 %scaled, %i
  %cell = getelementptr i32, ptr %out, i32 %i
  store i32 %sum, ptr %cell
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; It depends on the counter.
; unchanged
define ptx_kernel void @variant(ptr %out, i32 %n, i32 %x, i32 %d) {
entry:
  %safe = icmp ne i32 %d, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  br i1 %safe, label %divide, label %join
divide:
  %q = udiv i32 %i, %d
  br label %join
join:
  %k = phi i32 [ %q, %divide ], [ 5, %loop ]
  %scaled = mul i32 %k, 10
  %sum = add i32 %scaled, %i
  %cell = getelementptr i32, ptr %out, i32 %i
  store i32 %sum, ptr %cell
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; ---
; The loop may end before it gets there.
; unchanged
define ptx_kernel void @guarded(ptr %out, i32 %n, i32 %x, i32 %d) {
entry:
  %safe = icmp ne i32 %d, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %stops = icmp eq i32 %i, %x
  br i1 %stops, label %end, label %body
body:
  br i1 %safe, label %divide, label %join
divide:
  %q = udiv i32 %x, %d
  br label %join
join:
  %k = phi i32 [ %q, %divide ], [ 5, %body ]
  %scaled = mul i32 %k, 10
  %sum = add i32 %scaled, %i
  %cell = getelementptr i32, ptr %out, i32 %i
  store i32 %sum, ptr %cell
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
