; flags: --passes loop-simplify,unswitch --emit llvm
; The condition is frozen, since the loop might never have tested it.
; has: freeze i1
define ptx_kernel void @uniform(ptr %out, i32 %n, i32 %mode) {
entry:
  %chosen = icmp ne i32 %mode, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %new, %latch ]
  br i1 %chosen, label %twice, label %latch
twice:
  %doubled = shl i32 %sum, 1
  br label %latch
latch:
  %base = phi i32 [ %sum, %loop ], [ %doubled, %twice ]
  %new = add i32 %base, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; Threads that disagree would run both loops in turn.
; lacks: freeze
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @divergent(ptr %out, i32 %n, i32 %mode) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %chosen = icmp ne i32 %mode, %thread
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %new, %latch ]
  br i1 %chosen, label %twice, label %latch
twice:
  %doubled = shl i32 %sum, 1
  br label %latch
latch:
  %base = phi i32 [ %sum, %loop ], [ %doubled, %twice ]
  %new = add i32 %base, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; All threads must meet at one barrier, and a loaded flag is not sure to be the same for all.
; lacks: freeze
declare void @llvm.nvvm.barrier0()
define ptx_kernel void @barrier(ptr %out, i32 %n, ptr %flag) {
entry:
  %mode = load i32, ptr %flag
  %chosen = icmp ne i32 %mode, 0
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %new, %latch ]
  call void @llvm.nvvm.barrier0()
  br i1 %chosen, label %twice, label %latch
twice:
  %doubled = shl i32 %sum, 1
  br label %latch
latch:
  %base = phi i32 [ %sum, %loop ], [ %doubled, %twice ]
  %new = add i32 %base, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}

; ---
; This condition changes.
; lacks: freeze
define ptx_kernel void @variant(ptr %out, i32 %n, i32 %mode) {
entry:
  %unused = add i32 %n, 1
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %new, %latch ]
  %chosen = icmp ult i32 %i, %mode
  br i1 %chosen, label %twice, label %latch
twice:
  %doubled = shl i32 %sum, 1
  br label %latch
latch:
  %base = phi i32 [ %sum, %loop ], [ %doubled, %twice ]
  %new = add i32 %base, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  store i32 %new, ptr %out
  ret void
}
