; flags: --passes licm --set licm.register-share=4 --emit llvm
; A short loop may keep a cheap invariant value in a register.
; has: xor
; has: phi
define void @short(ptr %p, i32 %a, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %key = xor i32 %a, %n
  store volatile i32 %key, ptr %p
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; ---
; With hundreds of instructions beside it, the register is worth more than the instruction.
; unchanged
define void @long(ptr %p, ptr %rows, i32 %a, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %key = xor i32 %a, %n
  store volatile i32 %key, ptr %p
  %row = getelementptr <256 x i32>, ptr %rows, i32 %i
  %old = load volatile <256 x i32>, ptr %row, align 4
  %squares = mul <256 x i32> %old, %old
  store volatile <256 x i32> %squares, ptr %row, align 4
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
