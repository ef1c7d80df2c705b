; flags: --arch sm_90
; A private kernel or variable takes the name of its alias. Another alias of a kernel is a second kernel.
; has: .visible .global .align 4 .b8 total[4]
; has: .visible .entry again(
; has: .visible .entry fill(
; lacks: module_
@fill = alias void (), ptr @module.fill
@again = alias void (), ptr @module.fill
@total = alias i32, ptr addrspace(1) @module.total
@module.total = private addrspace(1) global i32 0
define private ptx_kernel void @module.fill() {
  store i32 9, ptr addrspace(1) @module.total
  ret void
}
; ---
; Two names that PTX would spell alike stay apart.
; run: -- i32:2
; gives: buffer 0 = 1 2
@.str = private addrspace(1) global i32 1
@_$_str = addrspace(1) global i32 2
define ptx_kernel void @names(ptr %out) {
  %one = load volatile i32, ptr addrspace(1) @.str
  %two = load volatile i32, ptr addrspace(1) @_$_str
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %one, ptr %out
  store i32 %two, ptr %second
  ret void
}
; ---
; Module assembly comes before the functions that use it.
; run: -- i32:1
; gives: buffer 0 = 41
; uncovered: [ticks]
module asm ".global .align 4 .u32"
module asm "ticks = 41;"
define ptx_kernel void @assembly(ptr %out) {
  %ticks = call i32 asm sideeffect "ld.global.u32 $0, [ticks];", "=r"()
  store i32 %ticks, ptr %out
  ret void
}
; ---
; Constructors run by rising priority, and destructors the other way.
; run: -k nvptx$device$init --
; gives: early late
; run: -k nvptx$device$fini --
; gives: late early
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @late, ptr null },
                                                               { i32, ptr, ptr } { i32 101, ptr @early, ptr @late.text }]
@llvm.global_dtors = appending global [2 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 0, ptr @early, ptr null },
                                                               { i32, ptr, ptr } { i32 7, ptr @late, ptr null }]
@early.text = private constant [7 x i8] c"early\0A\00"
@late.text = private constant [6 x i8] c"late\0A\00"
declare i32 @vprintf(ptr, ptr)
define internal void @early() {
  call i32 @vprintf(ptr @early.text, ptr null)
  ret void
}
define internal void @late() {
  call i32 @vprintf(ptr @late.text, ptr null)
  ret void
}
; ---
; Where a runtime has gathered the routines of several programs, those run, and destructors from the last one down.
; run: -k runtime -- i32:1
; gives: buffer 0 = 1221
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 0, ptr @one, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 0, ptr @one, ptr null }]
@digits = internal global i32 0
@gathered = internal global [2 x ptr] [ptr @one, ptr @two]
@__init_array_start = external addrspace(1) global ptr
@__init_array_end = external addrspace(1) global ptr
@__fini_array_start = external addrspace(1) global ptr
@__fini_array_end = external addrspace(1) global ptr
declare ptx_kernel void @"nvptx$device$init"()
declare ptx_kernel void @"nvptx$device$fini"()
define internal void @append(i32 %digit) {
  %old = load i32, ptr @digits
  %shifted = mul i32 %old, 10
  %new = add i32 %shifted, %digit
  store i32 %new, ptr @digits
  ret void
}
define internal void @one() {
  call void @append(i32 1)
  ret void
}
define internal void @two() {
  call void @append(i32 2)
  ret void
}
define ptx_kernel void @runtime(ptr %out) {
  %end = getelementptr ptr, ptr @gathered, i32 2
  store ptr @gathered, ptr addrspace(1) @__init_array_start
  store ptr %end, ptr addrspace(1) @__init_array_end
  store ptr @gathered, ptr addrspace(1) @__fini_array_start
  store ptr %end, ptr addrspace(1) @__fini_array_end
  call ptx_kernel void @"nvptx$device$init"()
  call ptx_kernel void @"nvptx$device$fini"()
  %digits = load i32, ptr @digits
  store i32 %digits, ptr %out
  ret void
}
