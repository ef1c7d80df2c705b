; What the store of `undef` overwrites may be poison, which is worse than `undef`. So it stays.
; flags: --passes dse --emit llvm
; unchanged
define void @forget(ptr %cell, i16 %x, i1 %keep) {
entry:
  %product = mul nsw i16 %x, 7
  store i16 %product, ptr %cell
  br i1 %keep, label %done, label %forget
forget:
  store i16 undef, ptr %cell
  br label %done
done:
  ret void
}
