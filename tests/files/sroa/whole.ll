; An access of the whole object that may not run says nothing of the others through its pointer.
; flags: --passes sroa,gvn,dce --emit llvm
; has: alloca
; has: load i32
define i64 @f(i64 %x, i64 %i, i1 %c) {
entry:
  %a = alloca i64
  store i64 %x, ptr %a
  %p = getelementptr i32, ptr %a, i64 %i
  br i1 %c, label %then, label %else
then:
  %all = load i64, ptr %p
  ret i64 %all
else:
  %half = load i32, ptr %p
  %r = zext i32 %half to i64
  ret i64 %r
}

; ---
; One that is sure to run can only be at the start.
; has: ret i64 %p0
; lacks: alloca
define i64 @f(i64 %x, i64 %i) {
  %a = alloca i64
  store i64 %x, ptr %a
  %p = getelementptr i64, ptr %a, i64 %i
  %r = load i64, ptr %p
  ret i64 %r
}
