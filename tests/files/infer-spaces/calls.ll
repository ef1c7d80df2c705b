; All callers agree, through two calls that are not inlined.
; flags: -O3
; has: st.shared
; lacks: st.u32
; lacks: st.b32
@tile = internal addrspace(3) global [64 x i32] undef

define internal void @inner(ptr %p) noinline {
  store i32 1, ptr %p
  ret void
}

define internal void @outer(ptr %p) noinline {
  %q = getelementptr inbounds i32, ptr %p, i64 1
  call void @inner(ptr %q)
  ret void
}

define ptx_kernel void @f() {
  call void @outer(ptr addrspacecast (ptr addrspace(3) @tile to ptr))
  ret void
}

; ---
; The callers differ.
; has: st.
; lacks: st.shared
; lacks: st.global
@tile = internal addrspace(3) global [64 x i32] undef

define internal void @put(ptr %p) noinline {
  store i32 1, ptr %p
  ret void
}

define ptx_kernel void @f(ptr %out) {
  call void @put(ptr %out)
  call void @put(ptr addrspacecast (ptr addrspace(3) @tile to ptr))
  ret void
}

; ---
; Its address is taken, so there may be other callers.
; has: st.
; lacks: st.global
declare void @escape(ptr)

define internal void @put(ptr %p) noinline {
  store i32 1, ptr %p
  ret void
}

define ptx_kernel void @f(ptr %out) {
  call void @put(ptr %out)
  call void @escape(ptr @put)
  ret void
}

; ---
; It is exported.
; has: st.
; lacks: st.global
define void @put(ptr %p) noinline {
  store i32 1, ptr %p
  ret void
}

define ptx_kernel void @f(ptr %out) {
  call void @put(ptr %out)
  ret void
}
