; The grid covers the vectors exactly, so the bounds check goes. Another launch traps.
; flags: --launch block=256,grid=256,arg3=65536 --emit llvm
; has: icmp ne i32 %p3, 65536
; has: llvm.trap
; lacks: icmp ult
; lacks: icmp slt
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define ptx_kernel void @add(ptr %a, ptr %b, ptr %c, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %base = mul i32 %block, %size
  %i = add i32 %base, %t
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %then, label %join
then:
  %pa = getelementptr float, ptr %a, i32 %i
  %pb = getelementptr float, ptr %b, i32 %i
  %pc = getelementptr float, ptr %c, i32 %i
  %x = load float, ptr %pa
  %y = load float, ptr %pb
  %sum = fadd float %x, %y
  store float %sum, ptr %pc
  br label %join
join:
  ret void
}

; ---
; Here some threads are past the end.
; flags: --launch block=256,grid=256,arg3=60000 --emit llvm
; has: icmp ne i32 %p3, 60000
; has: lt i32
; has: 60000
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define ptx_kernel void @add(ptr %a, ptr %b, ptr %c, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %base = mul i32 %block, %size
  %i = add i32 %base, %t
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %then, label %join
then:
  %pa = getelementptr float, ptr %a, i32 %i
  %pb = getelementptr float, ptr %b, i32 %i
  %pc = getelementptr float, ptr %c, i32 %i
  %x = load float, ptr %pa
  %y = load float, ptr %pb
  %sum = fadd float %x, %y
  store float %sum, ptr %pc
  br label %join
join:
  ret void
}

; ---
; With the check waived, no branch is left.
; flags: --launch add:block=256,grid=256,arg3=65536,unchecked
; has: .reqntid 256, 1, 1
; lacks: trap
; lacks: bra
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define ptx_kernel void @add(ptr %a, ptr %b, ptr %c, i32 %n) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %base = mul i32 %block, %size
  %i = add i32 %base, %t
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %then, label %join
then:
  %pa = getelementptr float, ptr %a, i32 %i
  %pb = getelementptr float, ptr %b, i32 %i
  %pc = getelementptr float, ptr %c, i32 %i
  %x = load float, ptr %pa
  %y = load float, ptr %pb
  %sum = fadd float %x, %y
  store float %sum, ptr %pc
  br label %join
join:
  ret void
}

; ---
; The first block is the only one in a grid of one.
; flags: --launch grid=1,unchecked --emit llvm
; has: store i32 0
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

define ptx_kernel void @f(ptr %out) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  store i32 %block, ptr %out
  ret void
}

; ---
; A stated block takes the place of .maxntid.
; flags: --launch block=64
; has: .reqntid 64
; lacks: .maxntid
define ptx_kernel void @f(i8 %x) "nvvm.maxntid"="128" {
  ret void
}

; ---
; It may not exceed it.
; flags: --launch block=256
; error: launch bounds forbid that block
define ptx_kernel void @f(i8 %x) "nvvm.maxntid"="128" {
  ret void
}

; ---
; An argument must exist.
; flags: --launch arg1=0
; error: the kernel has no argument 1
define ptx_kernel void @f(i8 %x) "nvvm.maxntid"="128" {
  ret void
}

; ---
; Its value must fit its type.
; flags: --launch arg0=256
; error: cannot be `256`
define ptx_kernel void @f(i8 %x) "nvvm.maxntid"="128" {
  ret void
}

; ---
; A required block must be the stated one.
; flags: --launch block=64
; error: launch bounds forbid that block
define ptx_kernel void @f() "nvvm.reqntid"="128" {
  ret void
}
