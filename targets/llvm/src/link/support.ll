; What C++ puts in a table of virtual functions for one that must not be called.
define void @__cxa_pure_virtual() {
  call void @llvm.trap()
  unreachable
}

define void @__cxa_deleted_virtual() {
  call void @llvm.trap()
  unreachable
}

declare void @llvm.trap()

; The intrinsics that need a loop call the functions below. Their sizes are constants once they are inlined.

; Writes `count` copies of the `size` bytes at `pattern`, `stride` bytes apart.
define void @__heddle_fill(ptr %to, ptr %pattern, i64 %size, i64 %stride, i64 %count, i1 %volatile) alwaysinline {
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %step ]
  %more = icmp ult i64 %index, %count
  br i1 %more, label %choose, label %done
choose:
  %offset = mul i64 %index, %stride
  %at = getelementptr i8, ptr %to, i64 %offset
  br i1 %volatile, label %visibly, label %plainly
visibly:
  call void @llvm.memcpy.p0.p0.i64(ptr %at, ptr %pattern, i64 %size, i1 true)
  br label %step
plainly:
  call void @llvm.memcpy.p0.p0.i64(ptr %at, ptr %pattern, i64 %size, i1 false)
  br label %step
step:
  %next = add nuw i64 %index, 1
  br label %test
done:
  ret void
}

; Moves `length` bytes in elements of `size` bytes, each in one access. With a `spread` of 0, not 1, the source is a
; single element.
define void @__heddle_move_elements(ptr %to, ptr %from, i64 %length, i64 %size, i64 %spread) alwaysinline {
entry:
  %downward = icmp ugt ptr %to, %from
  %highest = sub i64 %length, %size
  br label %test
test:
  %moved = phi i64 [ 0, %entry ], [ %next, %step ]
  %more = icmp ult i64 %moved, %length
  br i1 %more, label %choose, label %done
choose:
  %mirrored = sub i64 %highest, %moved
  %offset = select i1 %downward, i64 %mirrored, i64 %moved
  %source.offset = mul i64 %offset, %spread
  %target = getelementptr i8, ptr %to, i64 %offset
  %source = getelementptr i8, ptr %from, i64 %source.offset
  switch i64 %size, label %one [ i64 2, label %two
                                 i64 4, label %four
                                 i64 8, label %eight ]
one:
  %byte = load volatile i8, ptr %source
  store volatile i8 %byte, ptr %target
  br label %step
two:
  %short = load volatile i16, ptr %source
  store volatile i16 %short, ptr %target
  br label %step
four:
  %word = load volatile i32, ptr %source
  store volatile i32 %word, ptr %target
  br label %step
eight:
  %long = load volatile i64, ptr %source
  store volatile i64 %long, ptr %target
  br label %step
step:
  %next = add nuw i64 %moved, %size
  br label %test
done:
  ret void
}
