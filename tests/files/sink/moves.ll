; Work moves into the branch that needs it.
; flags: --passes sink --emit llvm
; has: br i1
; has: load
; has: mul
declare void @use(i32)

define void @f(i1 %c, ptr %p) {
entry:
  %x = load i32, ptr %p
  %y = mul i32 %x, %x
  br i1 %c, label %then, label %join
then:
  call void @use(i32 %y)
  br label %join
join:
  ret void
}

; ---
; Only the last iteration's product is used.
; has: br i1
; has: mul
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %y = mul i32 %i, %i
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %y
}

; ---
; A load passes no write.
; unchanged
declare void @use(i32)

define void @f(i1 %c, ptr %p, ptr %q) {
entry:
  %x = load i32, ptr %p
  store i32 0, ptr %q
  br i1 %c, label %then, label %join
then:
  call void @use(i32 %x)
  br label %join
join:
  ret void
}

; ---
; A convergent operation gets no new condition.
; unchanged
declare void @use(i32)
declare i32 @llvm.nvvm.activemask()

define void @f(i1 %c) {
entry:
  %x = call i32 @llvm.nvvm.activemask()
  br i1 %c, label %then, label %join
then:
  call void @use(i32 %x)
  br label %join
join:
  ret void
}

; ---
; Nothing moves into a loop.
; unchanged
declare void @use(i32)

define void @f(i32 %n) {
entry:
  %y = mul i32 %n, %n
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @use(i32 %y)
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
