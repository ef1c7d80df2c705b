; flags: --passes hoist-regions
; The division keeps its guard.
; counts: hoist-regions.regions
; run: -- u32:2 i32=2 i32=9 i32=3
; gives: buffer 0 = 30 31
; run: -- u32:2 i32=2 i32=9 i32=0
; gives: buffer 0 = 50 51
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
