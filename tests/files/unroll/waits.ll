; flags: -O3 --set unroll.waiting-size=1
; The outer loop waits a round for the inner one, and is unrolled all the same.
; lacks: bra
; lacks: .local
; run: -- i32:1 i32=3
; gives: buffer 0 = 72
define ptx_kernel void @nest(ptr %out, i32 %x) {
entry:
  %sums = alloca [4 x i32], align 4
  store <4 x i32> zeroinitializer, ptr %sums, align 4
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %cell = getelementptr inbounds i32, ptr %sums, i32 %j
  %old = load i32, ptr %cell
  %factor = add i32 %i, %j
  %term = mul i32 %factor, %x
  %new = add i32 %old, %term
  store i32 %new, ptr %cell
  %j.next = add i32 %j, 1
  %more.j = icmp ult i32 %j.next, 4
  br i1 %more.j, label %inner, label %latch
latch:
  %i.next = add i32 %i, 1
  %more.i = icmp ult i32 %i.next, 4
  br i1 %more.i, label %outer, label %end
end:
  %first = load i32, ptr %sums
  %last.cell = getelementptr inbounds i32, ptr %sums, i32 3
  %last = load i32, ptr %last.cell
  %total = add i32 %first, %last
  store i32 %total, ptr %out
  ret void
}
