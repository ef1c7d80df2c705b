"""A fixed set of modules, one of each style that takes the compiler's time in another way."""

from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
THREAD = "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"


def kernels(copies: int = 50) -> str:
    """Ordinary kernels, with work for every pass."""
    kernel = (ROOT / "benches/workload.ll").read_text()
    declarations = (ROOT / "benches/declarations.ll").read_text()
    return "".join(kernel.replace("_N", f"_{number}") for number in range(copies)) + declarations


def templates(chains: int = 400, depth: int = 12) -> str:
    """Chains of accessors with long names, as a template library leaves them. Each ends in one of a few fields."""

    def name(chain: int, level: int) -> str:
        arguments = "".join(f"NS_5tupleIJNS_1CILi{chain + index}EEEEEE" for index in range(4 * level + 4))
        return f"@_ZN6layout3getILi{level}E{arguments}EEDaRKT_"

    def lines() -> Iterator[str]:
        for chain in range(chains):
            yield f'%"struct.tuple.{chain}" = type {{ i32, i32, i32, i32 }}'
            for level in range(depth):
                yield f"define linkonce_odr i32 {name(chain, level)}(ptr noundef align 4 dereferenceable(16) %0) {{"
                yield "  %2 = alloca ptr, align 8\n  store ptr %0, ptr %2, align 8\n  %3 = load ptr, ptr %2, align 8"
                if level > 0:
                    yield f"  %4 = call i32 {name(chain, level - 1)}(ptr noundef align 4 dereferenceable(16) %3)"
                    yield "  ret i32 %4\n}"
                else:
                    yield f'  %4 = getelementptr inbounds %"struct.tuple.{chain}", ptr %3, i32 0, i32 {chain % 4}'
                    yield "  %5 = load i32, ptr %4, align 4\n  ret i32 %5\n}"
        yield "define ptx_kernel void @templates(ptr %out, ptr %in) {\n  %sum0 = add i32 0, 0"
        for chain in range(chains):
            yield f"  %field{chain} = call i32 {name(chain, depth - 1)}(ptr %in)"
            yield f"  %sum{chain + 1} = xor i32 %sum{chain}, %field{chain}"
        yield f"  store i32 %sum{chains}, ptr %out\n  ret void\n}}"

    return "\n".join(lines()) + "\n"


def unrolled(size: int = 24) -> str:
    """A tile of a matrix product in three loops that must be unrolled, with its sums in a stack array."""

    def head(counter: str, entered_from: str) -> str:
        entries = f"[ 0, %{entered_from} ], [ %{counter}.next, %{counter}.latch ]"
        return f"  br label %{counter}.head\n{counter}.head:\n  %{counter} = phi i32 {entries}\n"

    def latch(counter: str) -> str:
        return f"""  br label %{counter}.latch
{counter}.latch:
  %{counter}.next = add nsw i32 %{counter}, 1
  %{counter}.more = icmp slt i32 %{counter}.next, {size}
  br i1 %{counter}.more, label %{counter}.head, label %{counter}.exit, !llvm.loop !0
{counter}.exit:
"""

    return f"""{THREAD}declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
@tile = internal addrspace(3) global [4096 x float] undef, align 16
define ptx_kernel void @unrolled(ptr %out) {{
entry:
  %sums = alloca [{size} x float], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %sums, ptr align 4 %out, i64 {4 * size}, i1 false)
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
{head("k", "entry")}{head("i", "k.head")}{head("j", "i.head")}  %row = mul nsw i32 %i, 33
  %column = add nsw i32 %row, %k
  %index = add nsw i32 %column, %thread
  %wide = sext i32 %index to i64
  %element = getelementptr inbounds float, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 %wide
  %factor = load float, ptr %element, align 4
  %cell = getelementptr inbounds float, ptr %sums, i32 %j
  %old = load float, ptr %cell, align 4
  %product = fmul contract float %old, %factor
  %new = fadd contract float %product, %factor
  store float %new, ptr %cell, align 4
{latch("j")}{latch("i")}{latch("k")}\
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %out, ptr align 4 %sums, i64 {4 * size}, i1 false)
  ret void
}}
!0 = distinct !{{!0, !1}}
!1 = !{{!"llvm.loop.unroll.full"}}
"""


def write_all(folder: Path) -> list[Path]:
    """Writes the generated modules into `folder`, and gives the paths of all."""
    paths = [ROOT / "examples/softmax.ll"]
    for generate in (kernels, templates, unrolled):
        paths.append(folder / f"{generate.__name__}.ll")
        paths[-1].write_text(generate())
    return paths
