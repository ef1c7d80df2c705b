; flags: --passes tail-recursion --emit llvm
; A subtraction is not associative.
; unchanged
define i32 @alternate(i32 %n) {
entry:
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  %rest = call i32 @alternate(i32 %less)
  %result = sub i32 %n, %rest
  ret i32 %result
done:
  ret i32 1
}

; ---
; The store comes after the callee's.
; unchanged
define i32 @count(i32 %n, ptr %last) {
entry:
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  %result = call i32 @count(i32 %less, ptr %last)
  store i32 %n, ptr %last
  ret i32 %result
done:
  ret i32 1
}

; ---
; Each level needs its own stack object.
; unchanged
define i32 @chain(i32 %n, ptr %outer) {
entry:
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  %own = alloca i32
  %above = load i32, ptr %outer
  store i32 %above, ptr %own
  %result = call i32 @chain(i32 %less, ptr %own)
  ret i32 %result
done:
  ret i32 1
}

; ---
; A later link may replace the callee.
; unchanged
define weak i32 @weak(i32 %n) {
entry:
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  %result = call i32 @weak(i32 %less)
  ret i32 %result
done:
  ret i32 1
}

; ---
; The threads of each level vote among themselves.
; unchanged
declare i32 @llvm.nvvm.activemask()
define i32 @vote(i32 %n) {
entry:
  %ends = icmp eq i32 %n, 0
  br i1 %ends, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  %mask = call i32 @llvm.nvvm.activemask()
  %next = and i32 %mask, %less
  %result = call i32 @vote(i32 %next)
  ret i32 %result
done:
  ret i32 1
}
