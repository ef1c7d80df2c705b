; flags: --passes verify --emit llvm
; error: %late
; error: used before it is defined
define i32 @f(i32 %x) {
  %early = add i32 %late, 1
  %late = add i32 %x, 1
  ret i32 %early
}
; ---
; error: %itself
; error: used before it is defined
define i32 @f() {
  %itself = add i32 %itself, 1
  ret i32 %itself
}
; ---
; error: %sometimes
; error: not defined on every path
define i32 @f(i1 %c, i32 %x) {
  br i1 %c, label %then, label %join
then:
  %sometimes = add i32 %x, 1
  br label %join
join:
  ret i32 %sometimes
}
; ---
; error: %sometimes
; error: not defined on every path to the edge
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %sometimes = add i32 %x, 1
  br label %join
join:
  %merged = phi i32 [ %sometimes, %entry ], [ %x, %then ]
  ret i32 %merged
}
; ---
; error: %merged
; error: an entry for each predecessor
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  br label %join
join:
  %merged = phi i32 [ 1, %then ]
  ret i32 %merged
}
; ---
; error: not a predecessor
define i32 @f() {
entry:
  br label %next
next:
  %merged = phi i32 [ 1, %entry ], [ 2, %next ]
  ret i32 %merged
}
; ---
; error: entry block
define void @f() {
entry:
  br label %entry
}
; ---
; error: two cases for 3
define void @f(i32 %x) {
  switch i32 %x, label %end [ i32 3, label %end
                              i32 3, label %end ]
end:
  ret void
}
; ---
; error: fadd does not take i32
define i32 @f(i32 %x) {
  %y = fadd i32 %x, %x
  ret i32 %y
}
; ---
; error: from i32 to i64
define i64 @f(i32 %x) {
  %y = trunc i32 %x to i64
  ret i64 %y
}
; ---
; error: a kernel must return void
define ptx_kernel i32 @f() {
  ret i32 0
}
