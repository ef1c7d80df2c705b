//! Mutating IR text by whole words and lines, which leaves far more of it readable than mutating bytes does.

use fastrand::Rng;

const TYPES: &str = "i1|i2|i7|i8|i16|i24|i32|i33|i64|i65|i128|i4096|half|bfloat|float|double|ptr|void|label|metadata|\
    ptr addrspace(1)|ptr addrspace(3)|ptr addrspace(4)|ptr addrspace(5)|ptr addrspace(101)|i8*|{}|{ i8, i64 }|\
    <{ i8, ptr }>|[0 x i32]|[3 x i16]|[4294967296 x i64]|<1 x i32>|<2 x half>|<3 x i1>|<4 x i8>|<2 x ptr>|<64 x float>";
const CONSTANTS: &str = "0|1|-1|2|3|7|8|31|32|63|64|255|65536|2147483647|-2147483648|4294967295|4294967296|\
    9223372036854775807|-9223372036854775808|undef|poison|null|zeroinitializer|true|false|0.0|0x7FF8000000000000";
const GROUPS: [&str; 8] = [
    TYPES,
    CONSTANTS,
    "add|sub|mul|udiv|sdiv|urem|srem|shl|lshr|ashr|and|or|xor|add nsw|shl nuw|sdiv exact",
    "fadd|fsub|fmul|fdiv|frem|fmul fast",
    "zext|sext|trunc|bitcast|ptrtoint|inttoptr|addrspacecast|fpext|fptrunc|sitofp|uitofp|fptosi|fptoui",
    "eq|ne|ult|ule|ugt|uge|slt|sle|sgt|sge",
    "ptx_kernel|internal|weak|linkonce_odr|private|external|available_externally",
    "noalias|readonly|byval(i64)|byval([3 x i8])|signext|zeroext|noinline|alwaysinline|noreturn",
];

pub fn mutate(text: &str, random: &mut Rng) -> Option<String> {
    if random.u8(..4) == 0 { mutate_lines(text, random) } else { mutate_word(text, random) }
}

fn mutate_lines(text: &str, random: &mut Rng) -> Option<String> {
    let mut lines: Vec<_> = text.lines().collect();
    let one = random.choice(0..lines.len())?;
    let other = random.choice(0..lines.len())?;
    match random.u8(..3) {
        0 => _ = lines.remove(one),
        1 => lines.insert(other, lines[one]),
        _ => lines.swap(one, other),
    }
    Some(lines.join("\n"))
}

/// Changes a word for another of its kind, in one place or in all.
fn mutate_word(text: &str, random: &mut Rng) -> Option<String> {
    let tokens = tokens(text);
    let with_word: Vec<_> = (0..tokens.len()).filter(|&index| !tokens[index].word.is_empty()).collect();
    let chosen = *random.choice(&with_word)?;
    let old = tokens[chosen].word;
    let group = GROUPS.into_iter().find(|group| group.split('|').any(|word| word == old));
    let is_value = old.parse::<i64>().is_ok() || (old.starts_with('%') && random.u8(..4) == 0);
    let choices: Vec<_> = match group {
        Some(group) => group.split('|').collect(),
        None if is_value => CONSTANTS.split('|').collect(),
        None => tokens.iter().map(|token| token.word).filter(|word| word.get(..1) == old.get(..1)).collect(),
    };
    let new = random.choice(choices)?;
    let is_everywhere = group == Some(TYPES) && random.u8(..3) != 0;
    let mut mutant = String::new();
    for (index, token) in tokens.iter().enumerate() {
        mutant += if index == chosen || (is_everywhere && token.word == old) { new } else { token.word };
        mutant += token.separator;
    }
    Some(mutant)
}

/// A word, which may be empty, and the character that ends it.
struct Token<'t> {
    word: &'t str,
    separator: &'t str,
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let ends_word = |letter: char| !letter.is_ascii_alphanumeric() && !"%@!#._-".contains(letter);
    let mut tokens = Vec::new();
    for piece in text.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word);
        tokens.push(Token { word, separator: &piece[word.len()..] });
    }
    tokens
}
