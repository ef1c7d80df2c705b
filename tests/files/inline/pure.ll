; flags: -O3 --emit llvm
; Two calls of a function that only computes become one.
; counts: inline.pure-calls
; has: mul i32 %v1, %v1
define internal i32 @computes(i32 %x) noinline {
  %y = add i32 %x, 3
  ret i32 %y
}

define i32 @twice(i32 %x) {
  %a = call i32 @computes(i32 %x)
  %b = call i32 @computes(i32 %x)
  %product = mul i32 %a, %b
  ret i32 %product
}

; ---
; This one reads memory.
; has: call i32
; has: call i32
define internal i32 @reads(ptr %p) noinline {
  %y = load i32, ptr %p
  ret i32 %y
}

define i32 @twice(ptr %p) {
  %a = call i32 @reads(ptr %p)
  store i32 1, ptr %p
  %b = call i32 @reads(ptr %p)
  %product = mul i32 %a, %b
  ret i32 %product
}

; ---
; A later link may replace this one.
; has: call i32
; has: call i32
define weak i32 @replaceable(ptr %p) noinline {
  %y = ptrtoint ptr %p to i32
  ret i32 %y
}

define i32 @twice(ptr %p) {
  %a = call i32 @replaceable(ptr %p)
  store i32 1, ptr %p
  %b = call i32 @replaceable(ptr %p)
  %product = mul i32 %a, %b
  ret i32 %product
}
