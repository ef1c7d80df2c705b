; flags: -O0
; A variable comes after those that its initialiser names.
; has: .visible .func later();
; has: .b8 _$_text[3] = {104, 105};
; has: .u64 table[3] = {generic(_$_text)+1, 7, later};
; has: .extern .global .align 8 .u64 ring[1];
; has: .visible .global .align 8 .u64 ring[1] = {ring};
; has: .u8 packed[9] = {1, 0xFF(ring), 0xFF00(ring)
; has: .common .global .align 4 .b8 shared_by_name[4];
; has: .extern .shared .align 16 .b8 dynamic[];
@table = global { ptr, i64, ptr } {
  ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(4) @.text to ptr), i64 1), i64 7, ptr @later }
@.text = private addrspace(4) constant [3 x i8] c"hi\00"
@ring = addrspace(1) global ptr addrspace(1) @ring
@packed = addrspace(1) global <{ i8, ptr addrspace(1) }> <{ i8 1, ptr addrspace(1) @ring }>
@shared_by_name = common global i32 0
@dynamic = external addrspace(3) global [0 x i8], align 16

define void @later() {
  store i8 0, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @dynamic, i64 4)
  ret void
}
; ---
; error: @weights is in shared memory, which cannot have initial values
@weights = addrspace(3) global i32 1
; ---
; error: would have the same name in PTX
@a.b = global i32 0
@a_$_b = global i32 0
