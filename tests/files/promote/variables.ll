; Two stores meet in a phi.
; flags: --passes promote --emit llvm
; has: phi i32
; lacks: alloca
; lacks: load
define i32 @f(i1 %c) {
entry:
  %v = alloca i32
  store i32 1, ptr %v
  br i1 %c, label %then, label %join
then:
  store i32 2, ptr %v
  br label %join
join:
  %r = load i32, ptr %v
  ret i32 %r
}

; ---
; A variable that holds the address of another frees that one too.
; has: ret i32 %p0
; lacks: alloca
define i32 @f(i32 %x) {
  %v = alloca i32
  %p = alloca ptr
  store i32 %x, ptr %v
  store ptr %v, ptr %p
  %q = load ptr, ptr %p
  %r = load i32, ptr %q
  ret i32 %r
}

; ---
; A callee may write through the address.
; unchanged
declare void @escape(ptr)

define i32 @f() {
  %v = alloca i32
  store i32 1, ptr %v
  call void @escape(ptr %v)
  %r = load i32, ptr %v
  ret i32 %r
}

; ---
; A volatile access stays.
; unchanged
define i32 @f() {
  %v = alloca i32
  store volatile i32 1, ptr %v
  %r = load i32, ptr %v
  ret i32 %r
}
