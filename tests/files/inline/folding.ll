; flags: --passes inline --emit llvm
; The branches that an argument rules out are not copied, nor is their entry in a phi.
; counts: inline.branches
; lacks: udiv
; lacks: mul
; run: -- i32:2 i32=5
; gives: buffer 0 = 11 5
define internal i32 @scaled(i32 %x, i32 %mode) {
entry:
  %twice = mul i32 %mode, 2
  switch i32 %twice, label %done [ i32 6, label %add
                                   i32 8, label %divide ]
add:
  %sum = add i32 %x, %twice
  br label %done
divide:
  %quotient = udiv i32 100, %x
  br label %done
done:
  %result = phi i32 [ %x, %entry ], [ %sum, %add ], [ %quotient, %divide ]
  ret i32 %result
}
define ptx_kernel void @chosen(ptr %out, i32 %x) {
  %first = call i32 @scaled(i32 %x, i32 3)
  store i32 %first, ptr %out
  %second = call i32 @scaled(i32 %x, i32 0)
  %next = getelementptr i8, ptr %out, i64 4
  store i32 %second, ptr %next
  ret void
}

; ---
; A cycle has two ways in. Whichever the argument closes, both of its blocks still run.
; run: -- i32:2 i32=20
; gives: buffer 0 = 30 22
define internal i32 @tangled(i32 %limit, i1 %doubles_first) {
entry:
  br i1 %doubles_first, label %double, label %step
double:
  %a = phi i32 [ 2, %entry ], [ %stepped, %step ]
  %doubled = shl i32 %a, 1
  %is_done = icmp uge i32 %doubled, %limit
  br i1 %is_done, label %done, label %step
step:
  %b = phi i32 [ 2, %entry ], [ %doubled, %double ]
  %stepped = add i32 %b, 1
  br label %double
done:
  ret i32 %doubled
}
define ptx_kernel void @either_way(ptr %out, i32 %limit) {
  %first = call i32 @tangled(i32 %limit, i1 false)
  store i32 %first, ptr %out
  %second = call i32 @tangled(i32 %limit, i1 true)
  %next = getelementptr i8, ptr %out, i64 4
  store i32 %second, ptr %next
  ret void
}
