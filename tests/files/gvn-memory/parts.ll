; flags: --passes gvn-memory,dce --emit llvm
; A byte comes from its word, past a store to another byte of some aligned word.
; has: lshr i32
; lacks: load i8
define i8 @other_byte(ptr %p, ptr %q) {
  %word = load i32, ptr %p, align 4
  store i32 %word, ptr %q, align 4
  %again = load i32, ptr %p, align 4
  %written = getelementptr i8, ptr %q, i64 2
  store i8 0, ptr %written
  %read = getelementptr i8, ptr %p, i64 1
  %byte = load i8, ptr %read
  store i32 %again, ptr %p, align 4
  ret i8 %byte
}

; ---
; The words may be one.
; has: load i8
define i8 @same_byte(ptr %p, ptr %q) {
  %word = load i32, ptr %p, align 4
  store i32 %word, ptr %q, align 4
  %again = load i32, ptr %p, align 4
  %written = getelementptr i8, ptr %q, i64 1
  store i8 0, ptr %written
  %read = getelementptr i8, ptr %p, i64 1
  %byte = load i8, ptr %read
  store i32 %again, ptr %p, align 4
  ret i8 %byte
}

; ---
; A phi of extensions becomes narrow.
; has: phi i32
; has: zext
; lacks: phi i64
define i64 @narrow(i32 %i, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = zext i32 %i to i64
  br label %join
right:
  br label %join
join:
  %x = phi i64 [ %a, %left ], [ 7, %right ]
  ret i64 %x
}

; ---
; No zero extension gives this constant.
; has: phi i64
define i64 @wide(i32 %i, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = zext i32 %i to i64
  br label %join
right:
  br label %join
join:
  %x = phi i64 [ %a, %left ], [ -1, %right ]
  ret i64 %x
}

; ---
; The copy of a struct with one field has that field's type, which a store of a float leaves alone.
; flags: --passes sroa,gvn-memory,dce --emit llvm
; counts: gvn.loads
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define i16 @one_field(ptr %p, ptr %q) {
  %copy = alloca i16
  %first = load i16, ptr %p, !tbaa !3
  store float 0.0, ptr %q, !tbaa !4
  call void @llvm.memcpy.p0.p0.i64(ptr align 2 %copy, ptr align 2 %p, i64 2, i1 false), !tbaa.struct !5
  %second = load i16, ptr %copy
  %product = mul i16 %first, %second
  ret i16 %product
}
!0 = !{!"root"}
!1 = !{!"short", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{i64 0, i64 2, !3}
