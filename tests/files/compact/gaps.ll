; Phis, lists, constants and ranges all survive the renumbering: the range of the mask still sets the trip count.
; flags: --passes gvn,dce,compact,loop-simplify,unroll,compact,gvn,dce --set compact.least-gaps=0 --emit llvm
; has: @use(i32 %v1, i32 0)
; has: @use(i32 1, i32 1)
; lacks: phi
declare void @use(i32, i32)
define void @f(i32 %x) {
entry:
  %dead = mul i32 %x, 77
  %same = add i32 %x, 0
  %bound = and i32 %same, 1
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %also = or i32 %i, 0
  call void @use(i32 %bound, i32 %also)
  %next = add i32 %i, 1
  %more = icmp ule i32 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; Only numbers change.
; flags: --passes compact --set compact.least-gaps=0 --emit llvm
; unchanged
define i32 @f(i32 %x, i32 %unused) {
entry:
  switch i32 %x, label %other [ i32 1, label %done
                                i32 5, label %done ]
other:
  br label %done
done:
  %r = phi i32 [ 3, %entry ], [ 3, %entry ], [ %x, %other ]
  ret i32 %r
}
