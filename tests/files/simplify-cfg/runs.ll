; flags: --passes simplify-cfg
; A diamond of plain values becomes a select. A load or a store behind a test stays there.
; run: -- i32:1 null i32=4
; gives: buffer 0 = 5
; run: -- i32:1 i32:1=100 i32=-4
; gives: buffer 0 = 104
; counts: simplify-cfg.changes
define ptx_kernel void @speculation(ptr %out, ptr %maybe, i32 %x) {
entry:
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %flip, label %bump
flip:
  %flipped = sub i32 0, %x
  br label %join
bump:
  %bumped = add i32 %x, 1
  br label %join
join:
  %size = phi i32 [ %flipped, %flip ], [ %bumped, %bump ]
  %present = icmp ne ptr %maybe, null
  br i1 %present, label %read, label %end
read:
  %extra = load i32, ptr %maybe
  br label %end
end:
  %term = phi i32 [ %extra, %read ], [ 0, %join ]
  %sum = add i32 %size, %term
  store i32 %sum, ptr %out
  ret void
}

; ---
; Empty blocks that bring different values to one phi stay apart.
; run: --block 5 -- i32:5
; gives: buffer 0 = 7 8 7 9 9
define ptx_kernel void @cases(ptr %out) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  switch i32 %tid, label %end [ i32 0, label %even i32 1, label %odd i32 2, label %even ]
even:
  br label %end
odd:
  br label %end
end:
  %value = phi i32 [ 9, %entry ], [ 7, %even ], [ 8, %odd ]
  %own = getelementptr i32, ptr %out, i32 %tid
  store i32 %value, ptr %own
  ret void
}
