//! What agreeing with the compiler cannot show: that the interpreter sees undefined behaviour, and leaves open no
//! more than it must.

use super::{Argument, interpret};

/// Runs `body`, which sets `%x`, on a buffer `%p` of eight bytes of 7. Gives the bits of `%x`, with `?` for undef.
fn bits(body: &str) -> Result<String, String> {
    let text = format!(
        "define void @kernel(ptr %p, ptr %out) {{\n{}\nstore i8 %x, ptr %out\nret void\n}}\n!0 = !{{}}\n!1 = !{{i8 0, i8 2}}",
        body.replace("; ", "\n")
    );
    let arguments = [0, 1].map(|buffer| Argument::Pointer { buffer, offset: 0 });
    let byte = interpret(&text, 1, &[&[7; 8], &[0]], &arguments)?[8];
    let digit = |bit: u8| if byte.undefined >> bit & 1 == 1 { '?' } else { char::from(b'0' + (byte.bits >> bit & 1)) };
    Ok(if byte.poisoned != 0 { "poison".to_owned() } else { (0..8).rev().map(digit).collect() })
}

#[test]
fn undef_is_known_bit_by_bit_and_poison_takes_all() {
    for (body, expected) in [
        ("%a = and i8 undef, 15; %x = or i8 %a, 129", "1000???1"),
        ("%a = alloca i8; %b = load i8, ptr %a; %x = lshr i8 %b, 6", "000000??"),
        ("%x = and i8 poison, 0", "poison"),
        ("%a = freeze i8 poison; %x = and i8 %a, 1", "0000000?"),
        ("%x = add nsw i8 127, 1", "poison"),
        ("%x = add nuw i8 127, 1", "10000000"),
        ("%x = shl i8 1, 8", "poison"),
        ("%x = select i1 true, i8 3, i8 poison", "00000011"),
        ("%x = select i1 undef, i8 3, i8 1", "000000?1"),
        ("%x = load i8, ptr %p, !range !1", "poison"),
        ("store <3 x i1> <i1 1, i1 0, i1 1>, ptr %p; %x = load i8, ptr %p", "?????101"),
        (
            "%a = getelementptr i8, ptr %p, i64 -9; %b = getelementptr i8, ptr %a, i64 9; %x = load i8, ptr %b",
            "00000111",
        ),
    ] {
        assert_eq!(bits(body).unwrap(), expected, "{body}");
    }
}

#[test]
fn undefined_behaviour_is_an_error() {
    for (body, expected) in [
        ("%x = udiv i8 1, 0", "divisor"),
        ("%x = srem i8 -128, -1", "overflow"),
        ("br i1 undef, label %a, label %a; a:", "condition is undef"),
        ("%a = getelementptr inbounds i8, ptr %p, i64 9; %x = load i8, ptr %a", "address is poison"),
        ("%a = getelementptr inbounds i8, ptr %p, i64 8; %x = load i8, ptr %a", "out of bounds"),
        ("%a = getelementptr i8, ptr %p, i64 1; %x = load i8, ptr %a, align 2", "not aligned"),
        ("%x = load i8, ptr %p, !range !1, !noundef !0", "!noundef"),
        ("%x = load i8, ptr %p, !invariant.load !0; store i8 0, ptr %p", "invariant"),
        ("%a = alloca i8; store i8 0, ptr %a; call void @llvm.lifetime.start.p0(ptr %a)", "not alive"),
    ] {
        assert!(bits(body).unwrap_err().contains(expected), "{body}");
    }
}
