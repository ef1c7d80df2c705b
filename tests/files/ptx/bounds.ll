; flags: -O0 --arch sm_90
; A cluster of no fixed size keeps its bound, and one of a fixed size cannot have one.
; has: .explicitcluster
; has: .maxclusterrank 4
; has: .explicitcluster
; has: .reqnctapercluster 2, 1, 1
; lacks: .maxclusterrank 8
define ptx_kernel void @any_size() "nvvm.cluster_dim"="0,0,0" "nvvm.maxclusterrank"="4" {
  ret void
}

define ptx_kernel void @pairs() "nvvm.cluster_dim"="2" "nvvm.maxclusterrank"="8" {
  ret void
}
; ---
; flags: -O0 --arch sm_80
; lacks: cluster
define ptx_kernel void @pairs() "nvvm.cluster_dim"="2" {
  ret void
}
; ---
; flags: -O0 --arch sm_90 --max-regs 128
; The register limit never gives a kernel more than its own bounds allow.
; has: .maxnreg 64
; has: .maxnreg 80
; has: .maxnreg 20
; has: .maxnreg 128
define ptx_kernel void @threads() "nvvm.maxntid"="32,32" {
  ret void
}

define ptx_kernel void @blocks() "nvvm.reqntid"="96" "nvvm.minctasm"="7" {
  ret void
}

define ptx_kernel void @stated() "nvvm.maxnreg"="20" {
  ret void
}

define ptx_kernel void @roomy() "nvvm.maxntid"="128" {
  ret void
}
