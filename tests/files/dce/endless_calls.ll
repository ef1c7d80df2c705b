; flags: -O3
; A call that touches no memory may still never return, so it stays, and stays under its condition.
; has: bra
; has: call.uni

declare void @spin() memory(none) nounwind

define void @guarded(i1 %failed, ptr %out) {
  br i1 %failed, label %fail, label %done
fail:
  call void @spin() memory(none) nounwind
  br label %done
done:
  store i32 1, ptr %out
  ret void
}

; ---
; Nor does its loop go once it is inlined.
; has: bra

define internal i32 @halt() memory(none) nounwind noreturn {
  br label %again
again:
  br label %again
}

define void @guarded(i1 %failed, ptr %out) {
  br i1 %failed, label %fail, label %done
fail:
  %unused = call i32 @halt()
  unreachable
done:
  store i32 1, ptr %out
  ret void
}
