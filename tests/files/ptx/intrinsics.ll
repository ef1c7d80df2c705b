; flags: -O0 --arch sm_90a
; One member of each family whose operands PTX orders differently, or that constants steer. Each call takes its
; parameters in order, and the expected order is that of LLVM 22's back end.
target datalayout = "e-p6:32:32"

define { i32, i1 } @shfl_sync_bfly_i32p(i32 %a0, i32 %a1, i32 %a2, i32 %a3) {
  %result = call { i32, i1 } @llvm.nvvm.shfl.sync.bfly.i32p(i32 %a0, i32 %a1, i32 %a2, i32 %a3)
  ret { i32, i1 } %result
}

define i32 @vote_ballot_sync(i32 %a0, i1 %a1) {
  %result = call i32 @llvm.nvvm.vote.ballot.sync(i32 %a0, i1 %a1)
  ret i32 %result
}

define i32 @match_any_sync_i64(i32 %a0, i64 %a1) {
  %result = call i32 @llvm.nvvm.match.any.sync.i64(i32 %a0, i64 %a1)
  ret i32 %result
}

define i32 @redux_sync_umin(i32 %a0, i32 %a1) {
  %result = call i32 @llvm.nvvm.redux.sync.umin(i32 %a0, i32 %a1)
  ret i32 %result
}

define i32 @barrier_cta_red_popc_count(i32 %a0, i32 %a1, i1 %a2) {
  %result = call i32 @llvm.nvvm.barrier.cta.red.popc.count(i32 %a0, i32 %a1, i1 %a2)
  ret i32 %result
}

define i32 @idp2a_s_u(i32 %a0, i32 %a1, i32 %a3) {
  %result = call i32 @llvm.nvvm.idp2a.s.u(i32 %a0, i32 %a1, i1 true, i32 %a3)
  ret i32 %result
}

define i32 @prmt_rc8(i32 %a0, i32 %a1) {
  %result = call i32 @llvm.nvvm.prmt.rc8(i32 %a0, i32 %a1)
  ret i32 %result
}

define i32 @fshl_clamp_i32(i32 %a0, i32 %a1, i32 %a2) {
  %result = call i32 @llvm.nvvm.fshl.clamp.i32(i32 %a0, i32 %a1, i32 %a2)
  ret i32 %result
}

define <2 x half> @ff2f16x2_rn_relu(float %a0, float %a1) {
  %result = call <2 x half> @llvm.nvvm.ff2f16x2.rn.relu(float %a0, float %a1)
  ret <2 x half> %result
}

define i1 @mbarrier_try_wait_parity_tl_(ptr addrspace(3) %a0, i32 %a1, i32 %a2) {
  %result = call i1 @llvm.nvvm.mbarrier.try.wait.parity.tl.scope.cluster.space.cta(ptr addrspace(3) %a0, i32 %a1, i32 %a2)
  ret i1 %result
}

define void @cp_async_cg_shared_global_16(ptr addrspace(3) %a0, ptr addrspace(1) %a1, i32 %a2) {
  call void @llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) %a0, ptr addrspace(1) %a1, i32 %a2)
  ret void
}

define void @cp_async_bulk_global_to_shar(ptr addrspace(7) %a0, ptr addrspace(3) %a1, ptr addrspace(1) %a2, i32 %a3, i16 %a4, i64 %a5) {
  call void @llvm.nvvm.cp.async.bulk.global.to.shared.cluster(ptr addrspace(7) %a0, ptr addrspace(3) %a1, ptr addrspace(1) %a2, i32 %a3, i16 %a4, i64 %a5, i1 true, i1 true)
  ret void
}

define void @cp_async_bulk_tensor_g2s_im2(ptr addrspace(7) %a0, ptr addrspace(3) %a1, ptr %a2, i32 %a3, i32 %a4, i32 %a5, i16 %a6, i16 %a7, i64 %a8) {
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.im2col.3d(ptr addrspace(7) %a0, ptr addrspace(3) %a1, ptr %a2, i32 %a3, i32 %a4, i32 %a5, i16 %a6, i16 %a7, i64 %a8, i1 true, i1 true, i32 0)
  ret void
}

define void @cp_async_bulk_tensor_reduce_(ptr addrspace(3) %a0, ptr %a1, i32 %a2, i32 %a3, i64 %a4) {
  call void @llvm.nvvm.cp.async.bulk.tensor.reduce.max.tile.2d(ptr addrspace(3) %a0, ptr %a1, i32 %a2, i32 %a3, i64 %a4, i1 true)
  ret void
}

define void @stmatrix_sync_aligned_m8n8_x(ptr addrspace(3) %a0, i32 %a1, i32 %a2) {
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x2.trans.b16.p3(ptr addrspace(3) %a0, i32 %a1, i32 %a2)
  ret void
}

define { i32, i32 } @wmma_m16n16k16_load_a_col_st(ptr addrspace(1) %a0, i32 %a1) {
  %result = call { i32, i32 } @llvm.nvvm.wmma.m16n16k16.load.a.col.stride.s8.p1(ptr addrspace(1) %a0, i32 %a1)
  ret { i32, i32 } %result
}

define void @wmma_m8n8k4_store_d_row_stri(ptr addrspace(3) %a0, double %a1, double %a2, i32 %a3) {
  call void @llvm.nvvm.wmma.m8n8k4.store.d.row.stride.f64.p3(ptr addrspace(3) %a0, double %a1, double %a2, i32 %a3)
  ret void
}

define { i32, i32 } @wmma_m8n8k32_mma_row_col_u4_(i32 %a0, i32 %a1, i32 %a2, i32 %a3) {
  %result = call { i32, i32 } @llvm.nvvm.wmma.m8n8k32.mma.row.col.u4.satfinite(i32 %a0, i32 %a1, i32 %a2, i32 %a3)
  ret { i32, i32 } %result
}

define { float, float, float, float } @mma_m16n8k8_row_col_f32_f32(<2 x half> %a0, <2 x half> %a1, <2 x half> %a2, float %a3, float %a4, float %a5, float %a6) {
  %result = call { float, float, float, float } @llvm.nvvm.mma.m16n8k8.row.col.f32.f32(<2 x half> %a0, <2 x half> %a1, <2 x half> %a2, float %a3, float %a4, float %a5, float %a6)
  ret { float, float, float, float } %result
}

define { i32, i32, i32, i32 } @mma_sp_m16n8k32_row_col_satf(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8) {
  %result = call { i32, i32, i32, i32 } @llvm.nvvm.mma.sp.m16n8k32.row.col.satfinite.s8.u8(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 1)
  ret { i32, i32, i32, i32 } %result
}

define { float, float, float, float } @tex_unified_2d_array_grad_v4(i64 %a0, i32 %a1, float %a2, float %a3, float %a4, float %a5, float %a6, float %a7) {
  %result = call { float, float, float, float } @llvm.nvvm.tex.unified.2d.array.grad.v4f32.f32(i64 %a0, i32 %a1, float %a2, float %a3, float %a4, float %a5, float %a6, float %a7)
  ret { float, float, float, float } %result
}

define { i32, i32, i32, i32 } @tld4_unified_g_2d_v4s32_f32(i64 %a0, float %a1, float %a2) {
  %result = call { i32, i32, i32, i32 } @llvm.nvvm.tld4.unified.g.2d.v4s32.f32(i64 %a0, float %a1, float %a2)
  ret { i32, i32, i32, i32 } %result
}

define void @sust_b_3d_v2i8_clamp(i64 %a0, i32 %a1, i32 %a2, i32 %a3, i16 %a4, i16 %a5) {
  call void @llvm.nvvm.sust.b.3d.v2i8.clamp(i64 %a0, i32 %a1, i32 %a2, i32 %a3, i16 %a4, i16 %a5)
  ret void
}
; ---
; flags: -O0 --arch sm_100a
target datalayout = "e-p6:32:32"

define void @tcgen05_st_16x32bx2_x1(ptr addrspace(6) %a0, i32 %a2) {
  call void @llvm.nvvm.tcgen05.st.16x32bx2.x1(ptr addrspace(6) %a0, i64 4, i32 %a2, i1 true)
  ret void
}

define void @tcgen05_mma_sp_tensor_scale_(ptr addrspace(6) %a0, ptr addrspace(6) %a1, i64 %a2, i32 %a3, i1 %a4, ptr addrspace(6) %a5) {
  call void @llvm.nvvm.tcgen05.mma.sp.tensor.scale_d(ptr addrspace(6) %a0, ptr addrspace(6) %a1, i64 %a2, i32 %a3, i1 %a4, ptr addrspace(6) %a5, i64 3, i32 1, i32 2, i32 1)
  ret void
}

define void @tcgen05_mma_shared_mxf4_bloc(ptr addrspace(6) %a0, i64 %a1, i64 %a2, i32 %a3, i1 %a4, ptr addrspace(6) %a5, ptr addrspace(6) %a6) {
  call void @llvm.nvvm.tcgen05.mma.shared.mxf4.block_scale(ptr addrspace(6) %a0, i64 %a1, i64 %a2, i32 %a3, i1 %a4, ptr addrspace(6) %a5, ptr addrspace(6) %a6, i32 1, i32 2)
  ret void
}

define void @tcgen05_mma_ws_shared_zero_c(ptr addrspace(6) %a0, i64 %a1, i64 %a2, i32 %a3, i1 %a4, i64 %a5) {
  call void @llvm.nvvm.tcgen05.mma.ws.shared.zero_col_mask(ptr addrspace(6) %a0, i64 %a1, i64 %a2, i32 %a3, i1 %a4, i64 %a5, i32 3, i32 2, i32 3)
  ret void
}
; ---
; flags: -O0 --arch sm_120a
target datalayout = "e-p6:32:32"

define { float, float, float, float } @mma_block_scale_m16n8k64_row(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, float %a6, float %a7, float %a8, float %a9, i32 %a10, i16 %a11, i16 %a12, i32 %a13, i16 %a14, i16 %a15) {
  %result = call { float, float, float, float } @llvm.nvvm.mma.block.scale.m16n8k64.row.col.mxf4nvf4.scale.4x.f32.e2m1.e2m1.f32.ue4m3(i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, float %a6, float %a7, float %a8, float %a9, i32 %a10, i16 %a11, i16 %a12, i32 %a13, i16 %a14, i16 %a15)
  ret { float, float, float, float } %result
}
