; flags: --arch sm_90
; The target's layout aligns an i256 to 32 bytes.
; run: -- i32:3
; gives: buffer 0 = 32 64 32
define ptx_kernel void @target(ptr %out) {
  store [3 x i32] [
    i32 ptrtoint (ptr getelementptr ({ i32, i256 }, ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ({ i32, i256 }, ptr null, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr (i136, ptr null, i32 1) to i32)], ptr %out
  ret void
}
; ---
; An integer that the layout does not list is aligned as the widest that it does. An fp128 keeps its own alignment.
; run: -- i32:3
; gives: buffer 0 = 8 24 16
target datalayout = "e-i64:64-v16:16-v32:32-n16:32:64"
define ptx_kernel void @old(ptr %out) {
  store [3 x i32] [
    i32 ptrtoint (ptr getelementptr ({ i32, i128 }, ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ([2 x i136], ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ({ i32, fp128 }, ptr null, i32 0, i32 1) to i32)], ptr %out
  ret void
}
; ---
; Floats, vectors, pointers and structs have rules too.
; run: -- i32:5
; gives: buffer 0 = 4 4 4 4 4
target datalayout = "e-p:64:32-i64:32-f64:32-v128:32-a:32"
define ptx_kernel void @loose(ptr %out) {
  store [5 x i32] [
    i32 ptrtoint (ptr getelementptr ({ i8, i64 }, ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ({ i8, double }, ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ({ i8, <4 x float> }, ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ({ i8, ptr }, ptr null, i32 0, i32 1) to i32),
    i32 ptrtoint (ptr getelementptr ({ i8 }, ptr null, i32 1) to i32)], ptr %out
  ret void
}
; ---
; Initialisers and whole values follow the layout as well.
; run: -- i32:4
; gives: buffer 0 = 1 2 3 4
target datalayout = "e-i16:32-i64:32"
@mixed = addrspace(1) global { [2 x i16], i64 } { [2 x i16] [i16 1, i16 2], i64 17179869187 }
define ptx_kernel void @values(ptr %out) {
  %value = load volatile { [2 x i16], i64 }, ptr addrspace(1) @mixed
  store { [2 x i16], i64 } %value, ptr %out
  ret void
}
; ---
; Lanes lie bit against bit, however wide they are.
; run: -- i32:5
; gives: buffer 0 = 1 0 -4 -1 3
@limits = addrspace(1) global <2 x i65> <i65 1, i65 -2>
define ptx_kernel void @wide_lanes(ptr %out) {
  call void @llvm.memcpy.p0.p1.i64(ptr %out, ptr addrspace(1) @limits, i64 17, i1 false)
  ret void
}
; ---
; error: an index narrower than a pointer
target datalayout = "e-p:64:64:64:32"
; ---
; error: `i64:24` in the data layout is malformed
target datalayout = "e-i64:24"
; ---
; error: without their trailing zeros, are longer than
@late = addrspace(1) global { [1000000000 x i8], i8 } { [1000000000 x i8] zeroinitializer, i8 1 }
; ---
; error: without their trailing zeros, are longer than
@late = addrspace(1) global { [1000000000 x i8], ptr addrspace(1) } { [1000000000 x i8] zeroinitializer, ptr addrspace(1) @late }
