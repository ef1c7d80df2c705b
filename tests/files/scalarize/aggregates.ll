; flags: --passes scalarize --emit llvm
; lacks: insertvalue
; lacks: extractvalue
; lacks: phi {

%view = type { ptr, i8, [2 x i64], {}, i128 }

define void @through_memory_and_a_loop(ptr %from, ptr %to, i1 %again) {
entry:
  %first = load %view, ptr %from, align 16
  br label %loop
loop:
  %view = phi %view [ %first, %entry ], [ %next, %loop ]
  %shape = extractvalue %view %view, 2
  %rows = extractvalue [2 x i64] %shape, 0
  %changed = insertvalue %view %view, i64 %rows, 2, 1
  %next = select i1 %again, %view %changed, %view zeroinitializer
  br i1 %again, label %loop, label %done
done:
  store %view %next, ptr %to, align 16
  ret void
}

; ---
; A call, a parameter and a result stay whole.
; has: call { i32, float } @elsewhere({ i32, float }
; has: ret { i32, float }

declare { i32, float } @elsewhere({ i32, float })

define { i32, float } @across_a_call({ i32, float } %pair) {
  %changed = insertvalue { i32, float } %pair, i32 7, 0
  %result = call { i32, float } @elsewhere({ i32, float } %changed)
  ret { i32, float } %result
}
