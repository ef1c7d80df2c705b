//! Each rewrite rule has a case in `tests/files/rules/`, which shows that it fires and what it gives.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The text between `before` and `after`, wherever it stands in a file of `folder`.
fn names_in(folder: &str, before: &str, after: char) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        for rest in text.split(before).skip(1) {
            let name = rest.trim_start().trim_start_matches('"').split(after).next().unwrap();
            names.insert(name.to_owned());
        }
    }
    names
}

#[test]
fn each_rule_has_a_case() {
    let rules = names_in("systems/src/simplify/rules", "rule!(", '"');
    let cases = names_in("tests/files/rules", "; counts: rule.", '\n');
    assert!(rules.contains("fold-constants"), "the rules were not found");
    let untested: Vec<_> = rules.difference(&cases).collect();
    assert!(untested.is_empty(), "these rules have no case in tests/files/rules/: {untested:?}");
}
