; The edge that brings `false` goes past the test.
; flags: --passes jump-thread,gvn --emit llvm
; has: br i1 %p0
; has: br i1 %p1
; lacks: phi
declare void @use(i32)
declare void @opaque()

define void @f(i1 %a, i1 %b) {
entry:
  br i1 %a, label %then, label %join
then:
  call void @opaque()
  br label %join
join:
  %c = phi i1 [ false, %entry ], [ %b, %then ]
  br i1 %c, label %yes, label %no
yes:
  call void @use(i32 1)
  ret void
no:
  ret void
}

; ---
; A barrier is never copied.
; flags: --passes jump-thread --emit llvm
; unchanged
declare void @use(i32)
declare void @llvm.nvvm.barrier0()
declare void @opaque()

define void @f(i1 %a, i1 %b) {
entry:
  br i1 %a, label %then, label %join
then:
  call void @opaque()
  br label %join
join:
  %c = phi i1 [ false, %entry ], [ %b, %then ]
  call void @llvm.nvvm.barrier0()
  br i1 %c, label %yes, label %no
yes:
  call void @use(i32 1)
  ret void
no:
  ret void
}

; ---
; A loop's header is never threaded.
; unchanged
declare void @opaque()

define void @f(i1 %b) {
entry:
  br label %loop
loop:
  %c = phi i1 [ true, %entry ], [ %b, %body ]
  br i1 %c, label %body, label %exit
body:
  call void @opaque()
  br label %loop
exit:
  ret void
}
