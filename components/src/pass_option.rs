//! The options of passes.

/// A typed option of a pass, set with `--set pass.option=value`.
#[derive(Debug)]
pub struct PassOption {
    pub name: &'static str,
    pub summary: &'static str,
    pub kind: OptionKind,
    pub default: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionKind {
    Switch,
    /// From the first to the second, both included.
    Number(i64, i64),
    Choice(&'static [&'static str]),
}

impl PassOption {
    pub const fn switch(name: &'static str, default: bool, summary: &'static str) -> Self {
        Self { name, summary, kind: OptionKind::Switch, default: default as i64 }
    }

    pub const fn number(name: &'static str, default: i64, least: i64, most: i64, summary: &'static str) -> Self {
        Self { name, summary, kind: OptionKind::Number(least, most), default }
    }

    /// The first of `choices` is the default.
    pub const fn choice(name: &'static str, choices: &'static [&'static str], summary: &'static str) -> Self {
        Self { name, summary, kind: OptionKind::Choice(choices), default: 0 }
    }

    /// The value that `text` stands for, or what the option takes.
    pub fn parse(&self, text: &str) -> Result<i64, String> {
        let refuse = |expected: String| format!("{} takes {expected}, not `{text}`", self.name);
        match self.kind {
            OptionKind::Switch => match text {
                "off" | "false" | "0" => Ok(0),
                "on" | "true" | "1" => Ok(1),
                _ => Err(refuse("on or off".to_owned())),
            },
            OptionKind::Number(least, most) => match text.parse() {
                Ok(number) if (least..=most).contains(&number) => Ok(number),
                _ => Err(refuse(format!("a number from {least} to {most}"))),
            },
            OptionKind::Choice(choices) => match choices.iter().position(|choice| *choice == text) {
                Some(index) => Ok(index as i64),
                None => Err(refuse(choices.join(" or "))),
            },
        }
    }

    /// A value as a user would write it.
    pub fn show(&self, value: i64) -> String {
        match self.kind {
            OptionKind::Switch => if value == 0 { "off" } else { "on" }.to_owned(),
            OptionKind::Number(..) => value.to_string(),
            OptionKind::Choice(choices) => choices[value as usize].to_owned(),
        }
    }
}
