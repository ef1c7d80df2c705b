; flags: --passes dce
; What has an effect stays though its result is unused.
; run: --block 2 -- i32:2
; gives: buffer 0 = 10 7
; counts: dce.removed
define i32 @writes(ptr %cell) noinline {
  store i32 7, ptr %cell
  ret i32 0
}
define ptx_kernel void @effects(ptr %out) {
  %old = atomicrmw add ptr %out, i32 5 monotonic
  %unused = mul i32 %old, %old
  %second = getelementptr i32, ptr %out, i32 1
  %ignored = call i32 @writes(ptr %second)
  ret void
}

; ---
; A trap stays, and so does the branch to it.
; run: -- i32:1 i32=1
; gives: buffer 0 = 1
; run: -- i32:1 i32=0
; stops: trapped
define ptx_kernel void @checked(ptr %out, i32 %x) {
  %bad = icmp eq i32 %x, 0
  br i1 %bad, label %fail, label %end
fail:
  call void @llvm.trap()
  unreachable
end:
  store i32 %x, ptr %out
  ret void
}
