//! The names of LLVM's instructions. Text has them, and so do the names of some intrinsics.

use heddle_components::prelude::*;

pub fn cast_op(word: &[u8]) -> Option<Op> {
    Some(match word {
        b"sext" => Op::SExt,
        b"zext" => Op::ZExt,
        b"trunc" => Op::Trunc,
        b"bitcast" => Op::Bitcast,
        b"addrspacecast" => Op::SpaceCast,
        b"ptrtoint" | b"ptrtoaddr" => Op::PtrToInt,
        b"inttoptr" => Op::IntToPtr,
        b"fptrunc" => Op::FTrunc,
        b"fpext" => Op::FExt,
        b"fptoui" => Op::FToU,
        b"fptosi" => Op::FToS,
        b"uitofp" => Op::UToF,
        b"sitofp" => Op::SToF,
        _ => return None,
    })
}

pub fn binary_op(word: &[u8]) -> Option<Op> {
    Some(match word {
        b"add" => Op::Add,
        b"sub" => Op::Sub,
        b"mul" => Op::Mul,
        b"udiv" => Op::UDiv,
        b"sdiv" => Op::SDiv,
        b"urem" => Op::URem,
        b"srem" => Op::SRem,
        b"shl" => Op::Shl,
        b"lshr" => Op::LShr,
        b"ashr" => Op::AShr,
        b"and" => Op::And,
        b"or" => Op::Or,
        b"xor" => Op::Xor,
        b"fadd" => Op::FAdd,
        b"fsub" => Op::FSub,
        b"fmul" => Op::FMul,
        b"fdiv" => Op::FDiv,
        b"frem" => Op::FRem,
        _ => return None,
    })
}

pub fn unsupported_instruction(name: &str) -> Error {
    Error::unsupported(format!("`{name}` is not supported"))
}
