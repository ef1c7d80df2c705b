; flags: --launch block=2,grid=2,arg1=7
; The stated launch works, and any other fails.
; run: --grid 2 --block 2 -- i32:1 i32=7
; gives: buffer 0 = 28
; run: --grid 3 --block 2 -- i32:1 i32=7
; stops: trapped
; run: --grid 2 --block 2 -- i32:1 i32=8
; stops: trapped
; run: --grid 2 --block 4 -- i32:1 i32=7
; stops: requires blocks of (2, 1, 1)
define ptx_kernel void @stated(ptr %out, i32 %amount) {
  atomicrmw add ptr %out, i32 %amount monotonic
  ret void
}
