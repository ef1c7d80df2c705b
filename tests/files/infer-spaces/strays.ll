; flags: --passes infer-spaces
; A pointer far outside its array keeps all its bits through memory, in a comparison, and as an integer.
; run: -- i64:3 i64:1 i64=4294967296
; gives: buffer 0 = 11 0 4294967296
; run: -- i64:3 i64:1 i64=-64
; gives: buffer 0 = 11 0 -64
; run: -- i64:3 i64:1 i64=0
; gives: buffer 0 = 11 1 0
; has: st.shared
@cells = internal addrspace(3) global [2 x i64] undef
define ptx_kernel void @far_away(ptr %out, ptr %scratch, i64 %distance) {
  %base = addrspacecast ptr addrspace(3) @cells to ptr
  %far = getelementptr i8, ptr %base, i64 %distance
  %return = sub i64 0, %distance
  %back = getelementptr i8, ptr %far, i64 %return
  store i64 11, ptr %back
  store volatile ptr %far, ptr %scratch
  %kept = load volatile ptr, ptr %scratch
  store volatile ptr null, ptr %scratch
  %again = getelementptr i8, ptr %kept, i64 %return
  %x = load i64, ptr %again
  store i64 %x, ptr %out
  %is_same = icmp eq ptr %far, %base
  %same = zext i1 %is_same to i64
  %out.1 = getelementptr i64, ptr %out, i64 1
  store i64 %same, ptr %out.1
  %far_bits = ptrtoint ptr %far to i64
  %base_bits = ptrtoint ptr %base to i64
  %apart = sub i64 %far_bits, %base_bits
  %out.2 = getelementptr i64, ptr %out, i64 2
  store i64 %apart, ptr %out.2
  ret void
}

; ---
; The same round a loop.
; run: --max-steps 10000 -- i32:1 i64=2147483648
; gives: buffer 0 = 5
@cells = internal addrspace(3) global [2 x i64] undef
define ptx_kernel void @long_strides(ptr %out, i64 %stride) {
entry:
  %base = addrspacecast ptr addrspace(3) @cells to ptr
  %length = mul i64 %stride, 5
  %limit = getelementptr i8, ptr %base, i64 %length
  br label %loop
loop:
  %p = phi ptr [ %base, %entry ], [ %next, %loop ]
  %count = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %count, 1
  %next = getelementptr i8, ptr %p, i64 %stride
  %again = icmp ult ptr %next, %limit
  br i1 %again, label %loop, label %end
end:
  store i32 %more, ptr %out
  ret void
}

; ---
; flags: -O3
; A function that is only ever given such a pointer takes it as a generic one.
; run: -- i32:1 i64=1000000
; gives: buffer 0 = 6
; lacks: cvta.to.shared
@cells = internal addrspace(3) global [2 x i32] undef
define internal i32 @at(ptr %origin, i64 %index) noinline {
  %cell = getelementptr i32, ptr %origin, i64 %index
  %x = load i32, ptr %cell
  ret i32 %x
}
define ptx_kernel void @argument(ptr %out, i64 %first) {
  store i32 6, ptr addrspace(3) @cells
  %back = sub i64 0, %first
  %origin = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @cells to ptr), i64 %back
  %x = call i32 @at(ptr %origin, i64 %first)
  store i32 %x, ptr %out
  ret void
}
