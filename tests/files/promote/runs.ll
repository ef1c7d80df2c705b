; flags: --passes promote
; Variables that trade values in a loop, and one whose address is passed on.
; run: -- i32:3 i32=5
; gives: buffer 0 = 5 8 4
; counts: sroa.objects
define void @put(ptr %cell, i32 %value) noinline {
  store i32 %value, ptr %cell
  ret void
}
define ptx_kernel void @fibonacci(ptr %out, i32 %n) {
entry:
  %a = alloca i32
  %b = alloca i32
  %passed = alloca i32
  store i32 0, ptr %a
  store i32 1, ptr %b
  store i32 -1, ptr %passed
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = load i32, ptr %a
  %y = load i32, ptr %b
  %sum = add i32 %x, %y
  store i32 %y, ptr %a
  store i32 %sum, ptr %b
  call void @put(ptr %passed, i32 %i)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  %first = load i32, ptr %a
  %second = load i32, ptr %b
  %third = load i32, ptr %passed
  store i32 %first, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %second, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %third, ptr %out2
  ret void
}
