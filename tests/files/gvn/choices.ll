; A lexicographic order, computed through an ordering of 0, 1 or 2, is three comparisons.
; flags: --passes gvn,dce --emit llvm
; has: and i1
; has: or i1
; lacks: select
; lacks: i8
define i1 @f(i32 %a, i32 %b, i32 %x, i32 %y) {
  %same = icmp eq i32 %a, %b
  %less = icmp ult i32 %a, %b
  %wide = zext i1 %less to i8
  %first = select i1 %same, i8 2, i8 %wide
  %decided = icmp ne i8 %first, 2
  %bit = and i8 %first, 1
  %then = icmp slt i32 %x, %y
  %second = zext i1 %then to i8
  %order = select i1 %decided, i8 %bit, i8 %second
  %r = trunc i8 %order to i1
  ret i1 %r
}

; ---
; A loose test holds of equal values too, so it does not say that they differ.
; has: select
define i1 @f(i32 %a, i32 %b, i1 %otherwise) {
  %differ = icmp ne i32 %a, %b
  %loose = icmp ule i32 %a, %b
  %r = select i1 %differ, i1 %loose, i1 %otherwise
  ret i1 %r
}

; ---
; An optional address is the address where it is known to be there.
; has: store i32 1, ptr %p0
; lacks: select
define void @f(ptr %p, i1 %inside) {
  %optional = select i1 %inside, ptr %p, ptr null
  %bits = ptrtoint ptr %optional to i64
  %some = icmp ne i64 %bits, 0
  br i1 %some, label %write, label %done
write:
  store i32 1, ptr %optional
  br label %done
done:
  ret void
}

; ---
; Under another condition it is still a choice.
; has: select
; has: store i32 1, ptr %v
define void @f(ptr %p, ptr %q, i1 %first, i1 %other) {
  %either = select i1 %first, ptr %p, ptr %q
  br i1 %other, label %write, label %done
write:
  store i32 1, ptr %either
  br label %done
done:
  ret void
}
