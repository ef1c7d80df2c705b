; A thread's index is below 1024.
; flags: --passes gvn,dce --emit llvm
; has: ret i1 true
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define i1 @f() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %r = icmp ult i32 %t, 1024
  ret i1 %r
}

; ---
; Unless those ranges are off.
; flags: --passes gvn -nvvm-enable-intr-range=0 --emit llvm
; unchanged
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define i1 @f() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %r = icmp ult i32 %t, 1024
  ret i1 %r
}

; ---
; Or ranges may not decide comparisons.
; flags: --passes gvn -nvvm-eliminate-bounds-checks=0 --emit llvm
; unchanged
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define i1 @f() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %r = icmp ult i32 %t, 1024
  ret i1 %r
}

; ---
; It can be 1023, and one kernel serves all blocks.
; flags: --passes gvn,dce --emit llvm
; unchanged
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define i1 @f() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %low = icmp ult i32 %t, 1023
  %first = icmp eq i32 %b, 0
  %r = and i1 %low, %first
  ret i1 %r
}

; ---
; Ranges hold in code that was inlined.
; flags: --passes inline,gvn --emit llvm
; has: ret i1 true
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define internal i32 @index() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %t
}

define i1 @f() {
  %t = call i32 @index()
  %r = icmp ult i32 %t, 1024
  ret i1 %r
}

; ---
; Unless that is off.
; flags: --passes inline,gvn -nvvm-post-inline-intr-ranges=0 --emit llvm
; has: icmp ult
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define internal i32 @index() {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %t
}

define i1 @f() {
  %t = call i32 @index()
  %r = icmp ult i32 %t, 1024
  ret i1 %r
}

; ---
; A branch refines a range on each side.
; flags: --passes gvn,dce --emit llvm
; has: ret i1 true
; has: ret i1 false
define i1 @f(i32 %x) {
entry:
  %c = icmp slt i32 %x, 10
  br i1 %c, label %then, label %else
then:
  %a = icmp slt i32 %x, 20
  ret i1 %a
else:
  %b = icmp slt i32 %x, 5
  ret i1 %b
}

; ---
; But not at the fast precision.
; flags: --passes gvn -nvvm-range-precision=fast --emit llvm
; unchanged
define i1 @f(i32 %x) {
entry:
  %c = icmp slt i32 %x, 10
  br i1 %c, label %then, label %else
then:
  %a = icmp slt i32 %x, 20
  ret i1 %a
else:
  %b = icmp slt i32 %x, 5
  ret i1 %b
}

; ---
; What a branch says ends where the paths join.
; flags: --passes gvn,dce --emit llvm
; unchanged
declare void @opaque()

define i1 @f(i32 %x) {
entry:
  %c = icmp slt i32 %x, 10
  br i1 %c, label %then, label %join
then:
  call void @opaque()
  br label %join
join:
  %r = icmp slt i32 %x, 20
  ret i1 %r
}

; ---
; An assumption makes a signed division a shift.
; has: lshr i32 %p0, 3
; lacks: sdiv
declare void @llvm.assume(i1)

define i32 @f(i32 %x) {
  %c = icmp sgt i32 %x, -1
  call void @llvm.assume(i1 %c)
  %r = sdiv i32 %x, 8
  ret i32 %r
}

; ---
; A 64-bit division of 32-bit values.
; has: udiv i32
; lacks: div i64
define i64 @f(i32 %x, i32 %y) {
  %a = zext i32 %x to i64
  %b = zext i32 %y to i64
  %r = sdiv i64 %a, %b
  ret i64 %r
}

; ---
; Arithmetic wraps unless a flag says otherwise.
; unchanged
define i1 @f(i32 %x) {
  %y = add i32 %x, 1
  %r = icmp slt i32 %x, %y
  ret i1 %r
}

; ---
; A range settles round a loop.
; has: ret i1 true
define i1 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s = phi i32 [ 64, %entry ], [ %half, %loop ]
  %half = lshr i32 %s, 1
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %r = icmp ult i32 %s, 65
  ret i1 %r
}

; ---
; One that is still growing at the limit is dropped.
; flags: --passes gvn,dce -nvvm-max-range-iterations=1 --emit llvm
; has: icmp ult
define i1 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %s = phi i32 [ 64, %entry ], [ %half, %loop ]
  %half = lshr i32 %s, 1
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %r = icmp ult i32 %s, 65
  ret i1 %r
}
