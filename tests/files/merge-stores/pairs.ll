; flags: --passes merge-stores,dce --emit llvm
; Each side computes the address for itself, and the weaker alignment is kept.
; has: phi i32
; has: align 2
define void @merged(ptr %p, i32 %i, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = getelementptr i32, ptr %p, i32 %i
  store i32 1, ptr %a, align 4
  br label %join
right:
  %b = getelementptr i32, ptr %p, i32 %i
  store i32 2, ptr %b, align 2
  br label %join
join:
  ret void
}

; ---
; The addresses differ.
; unchanged
define void @apart(ptr %p, i32 %i, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = getelementptr i32, ptr %p, i32 %i
  store i32 1, ptr %a
  br label %join
right:
  %b = getelementptr i64, ptr %p, i32 %i
  store i32 2, ptr %b
  br label %join
join:
  ret void
}

; ---
; A volatile store stays where it is.
; unchanged
define void @volatile(ptr %p, i32 %i, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  store volatile i32 1, ptr %p
  br label %join
right:
  store volatile i32 2, ptr %p
  br label %join
join:
  ret void
}
