; flags: --passes gvn,dce --emit llvm
; Under its condition a select is its arm, also on the edge into a phi. After the join it is still needed.
; has: select
; has: mul i32 %p1, 3
; has: phi i32 [ %p2, %b0 ]
define i32 @f(i1 %c, i32 %x, i32 %y) {
entry:
  %chosen = select i1 %c, i32 %x, i32 %y
  br i1 %c, label %then, label %join
then:
  %tripled = mul i32 %chosen, 3
  br label %join
join:
  %merged = phi i32 [ %chosen, %entry ], [ %tripled, %then ]
  %sum = add i32 %merged, %chosen
  ret i32 %sum
}
