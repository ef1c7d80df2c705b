; flags: --passes cluster-loads --emit llvm
; A load passes a branch whose sides join ahead of it.
; has: load
; has: load
; has: br i1
define i32 @passes(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %s, i1 %c) {
entry:
  %a = load i32, ptr addrspace(1) %p
  br i1 %c, label %left, label %right
left:
  store i32 %a, ptr addrspace(3) %s
  br label %join
right:
  br label %join
join:
  %b = load i32, ptr addrspace(1) %q
  %sum = add i32 %a, %b
  ret i32 %sum
}

; ---
; One side may write what it reads.
; unchanged
define i32 @written(ptr addrspace(1) %p, ptr addrspace(1) %q, ptr addrspace(3) %s, i1 %c) {
entry:
  %a = load i32, ptr addrspace(1) %p
  br i1 %c, label %left, label %right
left:
  store i32 0, ptr addrspace(1) %p
  br label %join
right:
  br label %join
join:
  %b = load i32, ptr addrspace(1) %q
  %sum = add i32 %a, %b
  ret i32 %sum
}

; ---
; It does not always run.
; unchanged
define i32 @guarded(ptr addrspace(1) %p, ptr addrspace(1) %q, i1 %c) {
entry:
  %a = load i32, ptr addrspace(1) %p
  br i1 %c, label %then, label %end
then:
  %b = load i32, ptr addrspace(1) %q
  ret i32 %b
end:
  ret i32 %a
}
