; flags: -O0 --arch sm_80
; has: .target sm_80, debug
; has: __local_depot0[
; has: .entry walk(
; has: __local_depot1[
; has: .file 1 "/src/walk.cu"
; has: .section .debug_abbrev
; has: .section .debug_info
; has: .b64 __local_depot0
; has: .b64 __local_depot1
;
; tests/debug.rs decodes the sections of this module, and of tests/bitcode/variables.bc, which `llvm-as` made from it.

target triple = "nvptx64-nvidia-cuda"

define void @look(ptr %node) !dbg !40 {
  #dbg_declare(ptr %node, !41, !DIExpression(), !42)
  store i32 1, ptr %node, !dbg !42
  ret void, !dbg !42
}

define internal i32 @twice(i32 %value) alwaysinline !dbg !50 {
  #dbg_value(i32 %value, !51, !DIExpression(), !52)
  %sum = add i32 %value, %value, !dbg !52
  ret i32 %sum, !dbg !52
}

define ptx_kernel void @walk(ptr %out, i32 %count, ptr byval([16 x i8]) align 8 %first) !dbg !20 {
entry:
  %grid = alloca [2 x [3 x i32]]
  #dbg_declare(ptr %grid, !24, !DIExpression(), !30)
  #dbg_declare(ptr %first, !23, !DIExpression(), !30)
  #dbg_value(i32 %count, !22, !DIExpression(), !30)
  #dbg_value(i32 %count, !26, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value), !30)
  call void @look(ptr %grid), !dbg !30
  %some = icmp sgt i32 %count, 0, !dbg !30
  br i1 %some, label %then, label %done, !dbg !30

then:
  %doubled = call i32 @twice(i32 %count), !dbg !31
  #dbg_value(i32 %doubled, !25, !DIExpression(), !31)
  store i32 %doubled, ptr %out, !dbg !31
  br label %done, !dbg !31

done:
  ; Not defined on every path, which LLVM allows here.
  #dbg_value(i32 %doubled, !22, !DIExpression(), !32)
  ret void, !dbg !32
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1, producer: "test", emissionKind: FullDebug)
!1 = !DIFile(filename: "walk.cu", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DIDerivedType(tag: DW_TAG_typedef, name: "count_t", baseType: !5)
!5 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !3)
!6 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "Node", size: 128, elements: !{!7, !8, !9})
!7 = !DIDerivedType(tag: DW_TAG_member, name: "next", baseType: !10, size: 64)
!8 = !DIDerivedType(tag: DW_TAG_member, name: "data", baseType: !11, size: 32, offset: 64)
!9 = !DIDerivedType(tag: DW_TAG_member, name: "mark", baseType: !3, size: 3, offset: 97, flags: DIFlagPublic | DIFlagBitField, extraData: i64 96)
!10 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !6, size: 64)
!11 = distinct !DICompositeType(tag: DW_TAG_union_type, name: "Data", size: 32, elements: !{!12})
!12 = !DIDerivedType(tag: DW_TAG_member, name: "mode", baseType: !13, size: 32)
!13 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "Mode", size: 32, elements: !{!14})
!14 = !DIEnumerator(name: "Back", value: -200)
!15 = !DICompositeType(tag: DW_TAG_array_type, baseType: !3, size: 192, elements: !{!DISubrange(count: 2), !DISubrange(count: 3)})
!16 = !DISubroutineType(types: !{null})
!20 = distinct !DISubprogram(name: "walk", file: !1, line: 300, type: !16, spFlags: DISPFlagDefinition, unit: !0)
!21 = distinct !DILexicalBlock(scope: !20, file: !1, line: 302)
!22 = !DILocalVariable(name: "count", arg: 2, scope: !20, file: !1, line: 300, type: !4)
!23 = !DILocalVariable(name: "first", arg: 3, scope: !20, type: !6)
!24 = !DILocalVariable(name: "grid", scope: !20, type: !15)
!25 = !DILocalVariable(name: "doubled", scope: !21, type: !3)
!26 = !DILocalVariable(name: "computed", scope: !20, type: !3)
!30 = !DILocation(line: 301, column: 3, scope: !20)
!31 = !DILocation(line: 303, column: 5, scope: !21)
!32 = !DILocation(line: 305, column: 1, scope: !20)
!40 = distinct !DISubprogram(name: "look", file: !1, line: 1, type: !16, spFlags: DISPFlagDefinition, unit: !0)
!41 = !DILocalVariable(name: "node", arg: 1, scope: !40, type: !6)
!42 = !DILocation(line: 2, column: 3, scope: !40)
!50 = distinct !DISubprogram(name: "twice", file: !1, line: 5, type: !DISubroutineType(types: !{!3, !3}), spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!51 = !DILocalVariable(name: "value", arg: 1, scope: !50, type: !3)
!52 = !DILocation(line: 6, column: 3, scope: !50)
