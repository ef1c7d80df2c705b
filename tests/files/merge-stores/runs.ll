; flags: --passes merge-stores
; A store does not pass a load that may read it.
; run: -- i32:2 i32=0
; gives: buffer 0 = 1 1
; run: -- i32:2 i32=1
; gives: buffer 0 = 2 7
define ptx_kernel void @read_back(ptr %p, i32 %i) {
entry:
  %c = icmp eq i32 %i, 0
  br i1 %c, label %left, label %right
left:
  store i32 1, ptr %p
  %seen = load i32, ptr %p
  br label %join
right:
  store i32 2, ptr %p
  br label %join
join:
  %last = phi i32 [ %seen, %left ], [ 7, %right ]
  %next = getelementptr i32, ptr %p, i32 1
  store i32 %last, ptr %next
  ret void
}
