; flags: -O0
; A store of undef is dropped, unless it is volatile.
; has: st.volatile.u16
; lacks: st.u32
; lacks: st.v2
define void @stores(ptr %p) {
  store i32 undef, ptr %p
  store <2 x i32> undef, ptr %p
  store volatile i16 undef, ptr %p
  ret void
}
