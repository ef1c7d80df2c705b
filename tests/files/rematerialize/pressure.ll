; flags: --passes rematerialize,dce --emit llvm
; Thirty values would wait across the loop.
; counts: rematerialize.values
; has: phi i32
; has: xor
; run: -- u32:1 i32=3
; gives: buffer 0 = 468
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @crowded(ptr %out, i32 %n) "nvvm.maxnreg"="20" {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v1 = xor i32 %t, 1
  %v2 = xor i32 %t, 2
  %v3 = xor i32 %t, 3
  %v4 = xor i32 %t, 4
  %v5 = xor i32 %t, 5
  %v6 = xor i32 %t, 6
  %v7 = xor i32 %t, 7
  %v8 = xor i32 %t, 8
  %v9 = xor i32 %t, 9
  %v10 = xor i32 %t, 10
  %v11 = xor i32 %t, 11
  %v12 = xor i32 %t, 12
  %v13 = xor i32 %t, 13
  %v14 = xor i32 %t, 14
  %v15 = xor i32 %t, 15
  %v16 = xor i32 %t, 16
  %v17 = xor i32 %t, 17
  %v18 = xor i32 %t, 18
  %v19 = xor i32 %t, 19
  %v20 = xor i32 %t, 20
  %v21 = xor i32 %t, 21
  %v22 = xor i32 %t, 22
  %v23 = xor i32 %t, 23
  %v24 = xor i32 %t, 24
  %v25 = xor i32 %t, 25
  %v26 = xor i32 %t, 26
  %v27 = xor i32 %t, 27
  %v28 = xor i32 %t, 28
  %v29 = xor i32 %t, 29
  %v30 = xor i32 %t, 30
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  %s1 = add i32 %next, %v1
  %s2 = add i32 %s1, %v2
  %s3 = add i32 %s2, %v3
  %s4 = add i32 %s3, %v4
  %s5 = add i32 %s4, %v5
  %s6 = add i32 %s5, %v6
  %s7 = add i32 %s6, %v7
  %s8 = add i32 %s7, %v8
  %s9 = add i32 %s8, %v9
  %s10 = add i32 %s9, %v10
  %s11 = add i32 %s10, %v11
  %s12 = add i32 %s11, %v12
  %s13 = add i32 %s12, %v13
  %s14 = add i32 %s13, %v14
  %s15 = add i32 %s14, %v15
  %s16 = add i32 %s15, %v16
  %s17 = add i32 %s16, %v17
  %s18 = add i32 %s17, %v18
  %s19 = add i32 %s18, %v19
  %s20 = add i32 %s19, %v20
  %s21 = add i32 %s20, %v21
  %s22 = add i32 %s21, %v22
  %s23 = add i32 %s22, %v23
  %s24 = add i32 %s23, %v24
  %s25 = add i32 %s24, %v25
  %s26 = add i32 %s25, %v26
  %s27 = add i32 %s26, %v27
  %s28 = add i32 %s27, %v28
  %s29 = add i32 %s28, %v29
  %s30 = add i32 %s29, %v30
  store i32 %s30, ptr %out
  ret void
}
