; flags: -O0 --arch sm_80
; The version follows the text, a tied operand needs no copy, and narrow lanes share a register.
; has: .version 7.4
; has: ld.global.L2::128B.u32 %r1, [%rd1+16]; // $0
; lacks: mov.b32
; has: add.u32 %r1, %r1,
define i32 @operands(ptr %p, i8 %byte) {
  %loaded = call i32 asm "ld.global.L2::128B.u32 $0, [$1+$2]; // $$0", "=r,l,n"(ptr %p, i32 16)
  %lanes = insertelement <2 x i16> <i16 1, i16 2>, i16 3, i32 0
  %sum = call i32 asm "add.u32 $0, $0, $2;", "=r,0,r"(i32 %loaded, <2 x i16> %lanes)
  ret i32 %sum
}
; ---
; error: PTX has no constraint `x`
define void @unknown(i32 %a) {
  call void asm sideeffect "use $0;", "x"(i32 %a)
  ret void
}
; ---
; error: `$2` names no operand
define void @missing(i32 %a) {
  call void asm sideeffect "use $2;", "r"(i32 %a)
  ret void
}
; ---
; flags: -O3
; A symbol is written by its name, and is declared ahead.
; has: .func helper()
; has: call.uni helper, ();
; has: ld.global.u32 %r1, [table+8];
; has: add.s32 %r2, %r1, -(3);
@table = internal addrspace(1) global [4 x i32] zeroinitializer

define i32 @symbols() {
  call void asm sideeffect "call.uni ${0:c}, ();", "s"(ptr @helper)
  %x = call i32 asm sideeffect "ld.global.u32 $0, [$1];", "=r,i"(ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @table, i32 2))
  %y = call i32 asm "add.s32 $0, $1, ${2:n};", "=r,X,n"(i32 %x, i32 3)
  ret i32 %y
}

define internal void @helper() {
  ret void
}
; ---
; What lies between two readings of a timer stays there.
; has: %globaltimer
; has: ld.global.u32
; has: st.global.u32
; has: %globaltimer
; has: st.global.u32
define ptx_kernel void @timed(ptr %data, ptr %time) {
  %start = call i64 asm sideeffect "mov.u64 $0, %globaltimer;", "=l"()
  %x = load i32, ptr %data
  %y = add i32 %x, 1
  store i32 %y, ptr %data
  %end = call i64 asm sideeffect "mov.u64 $0, %globaltimer;", "=l"()
  store i32 0, ptr %data
  %elapsed = sub i64 %end, %start
  store i64 %elapsed, ptr %time
  ret void
}
; ---
; A constraint with several letters takes a constant as it is, and anything else in a register.
; run: -- i32:1 i32=40
; gives: buffer 0 = 42
; has: add.s32 %r2, %r1, 2;
define ptx_kernel void @alternatives(ptr %out, i32 %x) {
  %sum = call i32 asm "add.s32 $0, $1, $2;", "=r,ir,ri"(i32 %x, i32 2)
  store i32 %sum, ptr %out
  ret void
}
; ---
; The stack pointer can be saved as a local address.
; run: -- i32:1 i64=16
; gives: buffer 0 = 1
define ptx_kernel void @saved_stack(ptr %out, i64 %size) {
  %before = call ptr addrspace(5) @llvm.stacksave.p5()
  %object = alloca i8, i64 %size
  store volatile i8 1, ptr %object
  call void @llvm.stackrestore.p5(ptr addrspace(5) %before)
  %after = call ptr addrspace(5) @llvm.stacksave.p5()
  %same = icmp eq ptr addrspace(5) %before, %after
  %flag = zext i1 %same to i32
  store i32 %flag, ptr %out
  ret void
}
