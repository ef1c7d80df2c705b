; flags: --passes stack-slots
; Objects share memory only if they are never alive together.
; run: -- i32:3
; gives: buffer 0 = 1 2 3
; counts: stack-slots.shared
define ptx_kernel void @lifetimes(ptr %out) {
  %long = alloca [4 x i32]
  %early = alloca [4 x i32]
  %late = alloca [4 x i32]
  call void @llvm.lifetime.start.p0(i64 16, ptr %long)
  store volatile i32 1, ptr %long
  call void @llvm.lifetime.start.p0(i64 16, ptr %early)
  store volatile i32 2, ptr %early
  %two = load volatile i32, ptr %early
  call void @llvm.lifetime.end.p0(i64 16, ptr %early)
  call void @llvm.lifetime.start.p0(i64 16, ptr %late)
  store volatile i32 3, ptr %late
  %one = load volatile i32, ptr %long
  call void @llvm.lifetime.end.p0(i64 16, ptr %long)
  %three = load volatile i32, ptr %late
  call void @llvm.lifetime.end.p0(i64 16, ptr %late)
  store i32 %one, ptr %out
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %two, ptr %out1
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %three, ptr %out2
  ret void
}

; ---
; An object that lives across a back edge is alive beside one that comes earlier in the loop.
; run: -- i32:1 i32=2
; gives: buffer 0 = 5
define ptx_kernel void @around(ptr %out, i32 %n) {
entry:
  %brief = alloca i32
  %carried = alloca i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  call void @llvm.lifetime.start.p0(i64 4, ptr %brief)
  store volatile i32 9, ptr %brief
  call void @llvm.lifetime.end.p0(i64 4, ptr %brief)
  %first = icmp eq i32 %i, 0
  br i1 %first, label %begin, label %latch
begin:
  call void @llvm.lifetime.start.p0(i64 4, ptr %carried)
  store volatile i32 5, ptr %carried
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  %seen = load volatile i32, ptr %carried
  call void @llvm.lifetime.end.p0(i64 4, ptr %carried)
  store i32 %seen, ptr %out
  ret void
}

; ---
; LLVM's optimiser leaves stores to an object that is not alive. They must not reach one that is.
; flags: --passes stack-slots
; run: -- u32:1 i32=1
; gives: buffer 0 = 5
define ptx_kernel void @dead_store(ptr %out, i32 %n) {
entry:
  %first = alloca [2 x i32]
  %second = alloca [2 x i32]
  %takes.first = icmp eq i32 %n, 0
  br i1 %takes.first, label %start.first, label %start.second
start.first:
  call void @llvm.lifetime.start.p0(ptr %first)
  br label %join
start.second:
  call void @llvm.lifetime.start.p0(ptr %second)
  %cell = getelementptr i32, ptr %second, i32 %n
  store i32 5, ptr %cell
  br label %join
join:
  %other = getelementptr i32, ptr %first, i32 %n
  store i32 9, ptr %other
  %array = select i1 %takes.first, ptr %first, ptr %second
  %chosen = getelementptr i32, ptr %array, i32 %n
  %found = load i32, ptr %chosen
  store i32 %found, ptr %out
  ret void
}
