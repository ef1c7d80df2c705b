; A short diamond becomes a select.
; flags: --passes simplify-cfg --emit llvm
; has: select i1 %p0
; lacks: br i1
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = add i32 %x, 1
  br label %join
else:
  br label %join
join:
  %r = phi i32 [ %a, %then ], [ 7, %else ]
  ret i32 %r
}

; ---
; Nested tests with one way out become one.
; has: and i1 %p0, %p1
; lacks: br i1 %p
declare void @opaque()

define void @f(i1 %a, i1 %b) {
entry:
  br i1 %a, label %then, label %join
then:
  br i1 %b, label %both, label %join
both:
  call void @opaque()
  br label %join
join:
  ret void
}

; ---
; An edge to `unreachable` goes.
; has: call void @opaque
; lacks: br i1
; lacks: unreachable
declare void @opaque()

define void @f(i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  unreachable
else:
  call void @opaque()
  ret void
}

; ---
; A load may fault.
; unchanged
define i32 @f(i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = load i32, ptr %p
  br label %join
join:
  %r = phi i32 [ 0, %entry ], [ %x, %then ]
  ret i32 %r
}

; ---
; So may a division.
; unchanged
define i32 @f(i1 %c, i32 %y) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = udiv i32 9, %y
  br label %join
join:
  %r = phi i32 [ 0, %entry ], [ %x, %then ]
  ret i32 %r
}

; ---
; A convergent operation keeps its condition.
; unchanged
declare i32 @llvm.nvvm.activemask()

define i32 @f(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = call i32 @llvm.nvvm.activemask()
  br label %join
join:
  %r = phi i32 [ 0, %entry ], [ %x, %then ]
  ret i32 %r
}
