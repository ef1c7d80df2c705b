; One after the other: they share a slot as large as the larger.
; flags: --passes stack-slots --emit llvm
; has: alloca [64 x i8]
; lacks: [16 x i8]
declare void @escape(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @f() {
  %a = alloca [16 x i8]
  %b = alloca [64 x i8]
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @escape(ptr %a)
  call void @llvm.lifetime.end.p0(ptr %a)
  call void @llvm.lifetime.start.p0(ptr %b)
  call void @escape(ptr %b)
  call void @llvm.lifetime.end.p0(ptr %b)
  ret void
}

; ---
; On one path the first is still live.
; has: alloca [16 x i8]
; has: alloca [64 x i8]
declare void @escape(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @f(i1 %c) {
entry:
  %a = alloca [16 x i8]
  %b = alloca [64 x i8]
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @escape(ptr %a)
  br i1 %c, label %then, label %join
then:
  call void @llvm.lifetime.end.p0(ptr %a)
  br label %join
join:
  call void @llvm.lifetime.start.p0(ptr %b)
  call void @escape(ptr %b)
  call void @llvm.lifetime.end.p0(ptr %b)
  ret void
}

; ---
; An object without markers is always live.
; unchanged
declare void @escape(ptr)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define void @f() {
  %a = alloca [16 x i8]
  %b = alloca [64 x i8]
  call void @escape(ptr %a)
  call void @llvm.lifetime.start.p0(ptr %b)
  call void @escape(ptr %b)
  call void @llvm.lifetime.end.p0(ptr %b)
  ret void
}
