; flags: --passes gvn-stack,dce,sroa
; An object that indexes itself is split, also across a branch that its own field decides.
; run: -- u32:1 i32=5
; gives: buffer 0 = 5
; counts: gvn-stack.loads
; counts: sroa.objects
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define ptx_kernel void @k(ptr %out, i32 %x) {
entry:
  %object = alloca { i32, [2 x i32] }
  %cells = getelementptr inbounds i8, ptr %object, i64 4
  call void @llvm.memset.p0.i64(ptr %object, i8 0, i64 12, i1 false)
  %first = load i32, ptr %object
  %at.first = getelementptr i32, ptr %cells, i32 %first
  store i32 9, ptr %at.first
  %is.first = icmp eq i32 %first, 0
  br i1 %is.first, label %advance, label %join
advance:
  store i32 1, ptr %object
  br label %join
join:
  %second = load i32, ptr %object
  %at.second = getelementptr i32, ptr %cells, i32 %second
  store i32 %x, ptr %at.second
  %last = getelementptr i32, ptr %cells, i32 1
  %result = load i32, ptr %last
  store i32 %result, ptr %out
  ret void
}

; ---
; A store at an index that is not known may reach the field.
; run: -- u32:1 i32=-1
; gives: buffer 0 = 9
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define ptx_kernel void @k(ptr %out, i32 %x) {
  %object = alloca { i32, [2 x i32] }
  %cells = getelementptr inbounds i8, ptr %object, i64 4
  call void @llvm.memset.p0.i64(ptr %object, i8 0, i64 12, i1 false)
  %cell = getelementptr i32, ptr %cells, i32 %x
  store i32 9, ptr %cell
  %field = load i32, ptr %object
  store i32 %field, ptr %out
  ret void
}

; ---
; A store on one side of a branch holds on neither the other side nor after them.
; run: -- u32:2=7,7 i32=0
; gives: buffer 0 = 0 0
; run: -- u32:2=7,7 i32=1
; gives: buffer 0 = 7 3
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define ptx_kernel void @k(ptr %out, i32 %x) {
entry:
  %object = alloca { i32, [2 x i32] }
  %cells = getelementptr inbounds i8, ptr %object, i64 4
  call void @llvm.memset.p0.i64(ptr %object, i8 0, i64 12, i1 false)
  %sets = icmp ne i32 %x, 0
  br i1 %sets, label %set, label %read
set:
  store i32 3, ptr %object
  br label %join
read:
  %early = load i32, ptr %object
  store i32 %early, ptr %out
  br label %join
join:
  %late = load i32, ptr %object
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %late, ptr %second
  ret void
}

; ---
; A loop finds what its last trip stored, and a byte that is not known spoils its word.
; run: -- u32:2 i32=2
; gives: buffer 0 = 4 512
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define ptx_kernel void @k(ptr %out, i32 %n) {
entry:
  %object = alloca { i32, [2 x i32] }
  %cells = getelementptr inbounds i8, ptr %object, i64 4
  call void @llvm.memset.p0.i64(ptr %object, i8 0, i64 12, i1 false)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %found = load i32, ptr %object
  store i32 4, ptr %object
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %found, ptr %out
  %byte = trunc i32 %n to i8
  %inside = getelementptr i8, ptr %cells, i64 1
  store i8 %byte, ptr %inside
  %word = load i32, ptr %cells
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %word, ptr %second
  ret void
}

; ---
; A callee may write an object whose address it was given.
; run: -- u32:1
; gives: buffer 0 = 6
define internal void @set(ptr %cell) noinline {
  store i32 6, ptr %cell
  ret void
}
define ptx_kernel void @k(ptr %out) {
  %object = alloca i32
  store i32 1, ptr %object
  call void @set(ptr %object)
  %found = load i32, ptr %object
  store i32 %found, ptr %out
  ret void
}
