; flags: --arch sm_90
; A call through other types passes the same bits.
; run: -- i32:4 i32=-3
; gives: buffer 0 = 7 -3 -3 4
define { i32, i32 } @swapped({ i32, i32 } %pair) noinline {
  %first = extractvalue { i32, i32 } %pair, 0
  %second = extractvalue { i32, i32 } %pair, 1
  %half = insertvalue { i32, i32 } poison, i32 %second, 0
  %whole = insertvalue { i32, i32 } %half, i32 %first, 1
  ret { i32, i32 } %whole
}
define i32 @word(i32 %x) noinline {
  ret i32 %x
}
define i32 @sum(ptr byval([2 x i32]) %object) {
  %both = load <2 x i32>, ptr %object, align 4
  %sum = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %both)
  ret i32 %sum
}
define ptx_kernel void @same_bits(ptr %out, i32 %x) {
  %pair = insertelement <2 x i32> <i32 0, i32 7>, i32 %x, i32 0
  %turned = call i64 @swapped(<2 x i32> %pair)
  store i64 %turned, ptr %out
  %byte = trunc i32 %x to i8
  %extended = call i32 @word(i8 signext %byte)
  %third = getelementptr i32, ptr %out, i32 2
  store i32 %extended, ptr %third
  %sum = call { i32 } @sum(i64 %turned)
  %fourth = getelementptr i32, ptr %out, i32 3
  store { i32 } %sum, ptr %fourth
  ret void
}
; ---
; A struct of one pointer, passed byval, arrives as that pointer.
; run: -- i32:1
; gives: buffer 0 = 6
define void @set(ptr %target) {
  store i32 6, ptr %target
  ret void
}
define ptx_kernel void @wrapped_pointer(ptr %out) {
  %wrapper = alloca { ptr }
  store ptr %out, ptr %wrapper
  call void @set(ptr byval({ ptr }) %wrapper)
  ret void
}
; ---
; A call with the wrong arguments is undefined only if it runs.
; run: -- i32:1 i32=0
; gives: buffer 0 = 1
define void @nothing() {
  ret void
}
define ptx_kernel void @mismatched(ptr %out, i32 %x) {
  %never = icmp ne i32 %x, 0
  br i1 %never, label %wrong, label %done
wrong:
  call void @nothing(double 1.0)
  br label %done
done:
  store i32 1, ptr %out
  ret void
}
; ---
; Lanes that are not whole bytes go through a call, alone and within a struct.
; run: -- i32:9 i32:9=1,0,0,1,-2,5,1,-4000000,4000000
; gives: buffer 0 = -1 0 0 -1 -2 5 1 -4000000 4000000
%mixed = type { <3 x i4>, i8, [1 x <2 x i24>] }
define <4 x i1> @mask(<4 x i1> %mask) noinline {
  ret <4 x i1> %mask
}
define %mixed @mixed(%mixed %value) noinline {
  ret %mixed %value
}
define ptx_kernel void @odd_lanes(ptr %out, ptr %in) {
  %all = load <{ <4 x i32>, [3 x i32], <2 x i32> }>, ptr %in
  %four = extractvalue <{ <4 x i32>, [3 x i32], <2 x i32> }> %all, 0
  %mask = trunc <4 x i32> %four to <4 x i1>
  %same = call <4 x i1> @mask(<4 x i1> %mask)
  %spread = sext <4 x i1> %same to <4 x i32>
  store <4 x i32> %spread, ptr %out
  %from = getelementptr i32, ptr %in, i32 4
  %three = load <3 x i32>, ptr %from
  %nibbles = trunc <3 x i32> %three to <3 x i4>
  %two = extractvalue <{ <4 x i32>, [3 x i32], <2 x i32> }> %all, 2
  %triples = trunc <2 x i32> %two to <2 x i24>
  %part = insertvalue %mixed zeroinitializer, <3 x i4> %nibbles, 0
  %whole = insertvalue %mixed %part, <2 x i24> %triples, 2, 0
  %back = call %mixed @mixed(%mixed %whole)
  %small = extractvalue %mixed %back, 0
  %small.wide = sext <3 x i4> %small to <3 x i32>
  %small.to = getelementptr i32, ptr %out, i32 4
  store <3 x i32> %small.wide, ptr %small.to
  %large = extractvalue %mixed %back, 2, 0
  %large.wide = sext <2 x i24> %large to <2 x i32>
  %large.to = getelementptr i32, ptr %out, i32 7
  store <2 x i32> %large.wide, ptr %large.to, align 4
  ret void
}
; ---
; A kernel calls another, which calls itself.
; run: -k outer -- i32:3
; gives: buffer 0 = 10 11 12
define ptx_kernel void @count(ptr %out, i32 %n) "nvvm.maxntid"="32" {
  %at = getelementptr i32, ptr %out, i32 %n
  %value = add i32 %n, 10
  store i32 %value, ptr %at
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %more
more:
  %fewer = sub i32 %n, 1
  call ptx_kernel void @count(ptr %out, i32 %fewer)
  br label %done
done:
  ret void
}
define ptx_kernel void @outer(ptr %out) {
  call ptx_kernel void @count(ptr %out, i32 2)
  ret void
}
; ---
; An invoke is a call, and its landing pad never runs.
; run: -- i32:1
; gives: buffer 0 = 9
declare i32 @personality(...)
declare void @terminate(i32)
define i32 @next(i32 %x) noinline {
  %y = add i32 %x, 1
  ret i32 %y
}
define ptx_kernel void @invokes(ptr %out) personality ptr @personality {
entry:
  %first = invoke i32 @next(i32 7) to label %again unwind label %pad
again:
  %second = invoke i32 @next(i32 %first) nounwind
      to label %done unwind label %pad
pad:
  %stage = phi i32 [ 1, %entry ], [ %first, %again ]
  %exception = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
  call void @terminate(i32 %stage)
  br i1 false, label %done, label %catch
catch:
  resume { ptr, i32 } %exception
done:
  %result = phi i32 [ %second, %again ], [ 0, %pad ]
  store i32 %result, ptr %out
  ret void
}
