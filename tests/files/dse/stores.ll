; Overwritten on every path.
; flags: --passes dse --emit llvm
; has: store i32 2
; lacks: store i32 1
define void @f(ptr %p, i1 %c) {
entry:
  store i32 1, ptr %p
  br i1 %c, label %then, label %else
then:
  store i32 2, ptr %p
  br label %join
else:
  store i32 3, ptr %p
  br label %join
join:
  ret void
}

; ---
; Two halves cover a word.
; has: store i16
; lacks: store i32
define void @f(ptr %p, i32 %x, i16 %y) {
  store i32 %x, ptr %p
  store i16 %y, ptr %p
  %q = getelementptr i8, ptr %p, i64 2
  store i16 %y, ptr %q
  ret void
}

; ---
; Unless that is off.
; flags: --passes dse --set dse.partial-overwrite-tracking=off --emit llvm
; unchanged
define void @f(ptr %p, i32 %x, i16 %y) {
  store i32 %x, ptr %p
  store i16 %y, ptr %p
  %q = getelementptr i8, ptr %p, i64 2
  store i16 %y, ptr %q
  ret void
}

; ---
; A constant byte merges into the word before it.
; flags: --passes dse --emit llvm
; has: store i32 1793
; lacks: store i8
define void @f(ptr %p) {
  store i32 1, ptr %p
  %q = getelementptr i8, ptr %p, i64 1
  store i8 7, ptr %q
  ret void
}

; ---
; A fill is shortened.
; has: i8 0, i64 24
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define void @f(ptr %p, i64 %x) {
  call void @llvm.memset.p0.i64(ptr align 8 %p, i8 0, i64 32, i1 false)
  %q = getelementptr i8, ptr %p, i64 24
  store i64 %x, ptr %q
  ret void
}

; ---
; The object dies first.
; has: store i32 1
; has: @escape
; lacks: store i32 2
declare void @escape(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @f() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @escape(ptr %a)
  store i32 2, ptr %a
  call void @llvm.lifetime.end.p0(ptr %a)
  ret void
}

; ---
; One path keeps it, and others can see it.
; unchanged
define void @f(ptr addrspace(3) %p, i1 %c) {
entry:
  store i32 1, ptr addrspace(3) %p
  br i1 %c, label %then, label %join
then:
  store i32 2, ptr addrspace(3) %p
  br label %join
join:
  ret void
}

; ---
; May-alias kills nothing, but may read.
; unchanged
define i32 @f(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %x = load i32, ptr %q
  store i32 3, ptr %p
  ret i32 %x
}

; ---
; Another thread may read it after the barrier.
; unchanged
declare void @llvm.nvvm.barrier0()

define void @f(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  call void @llvm.nvvm.barrier0()
  store i32 2, ptr addrspace(3) %p
  ret void
}

; ---
; One pointer is another address in each iteration.
; unchanged
define void @f(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %q = getelementptr i32, ptr %p, i32 %i
  store i32 1, ptr %q
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  store i32 2, ptr %q
  ret void
}

; ---
; A volatile store stays.
; unchanged
define void @f(ptr %p) {
  store volatile i32 1, ptr %p
  store i32 2, ptr %p
  ret void
}
