; flags: --passes simplify-cfg,tail-recursion
; The sum goes into an accumulator, which the last level adds to its own result.
; run: -- u32:1 i32=1
; gives: buffer 0 = 100
; run: -- u32:1 i32=20
; gives: buffer 0 = 137
; counts: tail-recursion.calls
define internal i32 @sum_of_halves(i32 %n) {
entry:
  %more = icmp ugt i32 %n, 1
  br i1 %more, label %deeper, label %done
deeper:
  %half = lshr i32 %n, 1
  %rest = call i32 @sum_of_halves(i32 %half)
  %sum = add nsw i32 %n, %rest
  br label %done
done:
  %result = phi i32 [ 100, %entry ], [ %sum, %deeper ]
  ret i32 %result
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %sum = call i32 @sum_of_halves(i32 %n)
  store i32 %sum, ptr %out
  ret void
}

; ---
; The arguments change places all at once.
; run: -- u32:1 i32=84 i32=60
; gives: buffer 0 = 12
; counts: tail-recursion.calls
define internal i32 @gcd(i32 %a, i32 %b) {
entry:
  %ends = icmp eq i32 %b, 0
  br i1 %ends, label %done, label %deeper
deeper:
  %rest = urem i32 %a, %b
  %result = call i32 @gcd(i32 %b, i32 %rest)
  ret i32 %result
done:
  ret i32 %a
}
define ptx_kernel void @k(ptr %out, i32 %a, i32 %b) {
  %divisor = call i32 @gcd(i32 %a, i32 %b)
  store i32 %divisor, ptr %out
  ret void
}

; ---
; Of two calls only the last goes, and of two operations only one accumulates.
; run: -- u32:1 i32=9
; gives: buffer 0 = 54
; counts: tail-recursion.calls
define internal i32 @mixed(i32 %n) {
entry:
  %small = icmp ult i32 %n, 2
  br i1 %small, label %done, label %test
test:
  %one.less = sub i32 %n, 1
  %is.five = icmp eq i32 %n, 5
  br i1 %is.five, label %product, label %sum
product:
  %inner = call i32 @mixed(i32 %one.less)
  %scaled = mul i32 %inner, 3
  ret i32 %scaled
sum:
  %first = call i32 @mixed(i32 %one.less)
  %two.less = sub i32 %n, 2
  %second = call i32 @mixed(i32 %two.less)
  %both = add i32 %first, %second
  ret i32 %both
done:
  ret i32 %n
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %result = call i32 @mixed(i32 %n)
  store i32 %result, ptr %out
  ret void
}
