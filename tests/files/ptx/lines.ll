; flags: -O1
; has: .loc 1 9 3
; has: .loc 2 2 5, function_name $L__info_string1, inlined_at 1 9 3
; has: .file 1 "/source/kernel.cu"
; has: .file 2 "/source/helper.h"
; has: .section .debug_str
define internal void @set(ptr %p) !dbg !4 {
  store i32 1, ptr %p, !dbg !6
  ret void
}

define ptx_kernel void @kernel(ptr %p) !dbg !5 {
  call void @set(ptr %p), !dbg !7
  ret void, !dbg !8
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!3}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "kernel.cu", directory: "/source")
!2 = !DIFile(filename: "helper.h", directory: "/source")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "set", file: !2, line: 1, unit: !0, spFlags: DISPFlagDefinition)
!5 = distinct !DISubprogram(name: "kernel", file: !1, line: 8, unit: !0, spFlags: DISPFlagDefinition)
!6 = !DILocation(line: 2, column: 5, scope: !4)
!7 = !DILocation(line: 9, column: 3, scope: !5)
!8 = !DILocation(line: 10, column: 1, scope: !5)
