; flags: --passes verify,cfg --emit llvm
; Dominance says nothing of code that cannot run, and a phi may name such a block.
; lacks: add

define i32 @f(i32 %x) {
entry:
  br label %join
never:
  %circular = add i32 %circular, 1
  br label %join
join:
  %merged = phi i32 [ %x, %entry ], [ %circular, %never ]
  ret i32 %merged
}
