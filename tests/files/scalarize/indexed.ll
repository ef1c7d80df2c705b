; flags: --passes scalarize
; A long vector is indexed on the stack. An insertion leaves the old vector as it was.
; run: -- i32:4 i32:40=iota i32=39 i32=5
; gives: buffer 0 = 39 100 5 200
; run: -- i32:4 i32:40=iota i32=5 i32=5
; gives: buffer 0 = 5 100 100 200
; lacks: selp
define ptx_kernel void @words(ptr %out, ptr %in, i32 %i, i32 %j) {
  %old = load <40 x i32>, ptr %in, align 4
  %once = insertelement <40 x i32> %old, i32 100, i32 %i
  %at_j = extractelement <40 x i32> %once, i32 %j
  %at_i = extractelement <40 x i32> %once, i32 %i
  %twice = insertelement <40 x i32> %once, i32 200, i32 %j
  %before = extractelement <40 x i32> %old, i32 %i
  %fifth = extractelement <40 x i32> %twice, i32 5
  %a = insertelement <4 x i32> poison, i32 %before, i32 0
  %b = insertelement <4 x i32> %a, i32 %at_i, i32 1
  %c = insertelement <4 x i32> %b, i32 %at_j, i32 2
  %d = insertelement <4 x i32> %c, i32 %fifth, i32 3
  store <4 x i32> %d, ptr %out, align 4
  ret void
}

; ---
; Lanes of one bit, set round a loop. An index past the end does not fault.
; run: -- u64:1 i8=5 i32=1000
; gives: buffer 0 = 341
define ptx_kernel void @bits(ptr %out, i8 %n, i32 %far) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %mask = phi <64 x i1> [ zeroinitializer, %entry ], [ %set, %loop ]
  %lane = shl i8 %i, 1
  %set = insertelement <64 x i1> %mask, i1 true, i8 %lane
  %next = add i8 %i, 1
  %again = icmp ult i8 %next, %n
  br i1 %again, label %loop, label %end
end:
  %unused = extractelement <64 x i1> %set, i32 %far
  %word = bitcast <64 x i1> %set to i64
  store i64 %word, ptr %out
  ret void
}

; ---
; An insertion in a loop starts from the same vector each time.
; run: -- i16:1 i16:33=1 i32=3
; gives: buffer 0 = 9
define ptx_kernel void @from_outside(ptr %out, ptr %in, i32 %n) {
entry:
  %ones = load <33 x i16>, ptr %in, align 2
  %zero = sub i32 %n, %n
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i16 [ 0, %entry ], [ %more, %loop ]
  %changed = insertelement <33 x i16> %ones, i16 7, i32 %i
  %first = extractelement <33 x i16> %changed, i32 %zero
  %more = add i16 %sum, %first
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  store i16 %more, ptr %out
  ret void
}
