//! `--html`: what the page holds, and how it behaves in a browser.

use std::fs;
use std::process::Command;

use crate::common::Folder;
use crate::names::{HOSTILE, hostile_module};

/// `promote` takes the slot, `gvn` the addition of zero, and the rest is as it was, under other numbers.
const KERNEL: &str = "declare void @escape(ptr)
define ptx_kernel void @k(ptr %p, i32 %x, i32 %y) {
  %slot = alloca i32
  %kept = alloca i32
  store i32 %x, ptr %slot
  %same = load i32, ptr %slot
  %zero = add i32 %same, 0
  %product = mul i32 %zero, %y
  %sum = sub i32 %product, %y
  store i32 %sum, ptr %p
  call void @escape(ptr %kept)
  ret void
}
";

fn page(module: &str, flags: &str) -> String {
    let folder = Folder::with(&[("k.ll", module)]);
    let ran = folder.run(&format!("compile k.ll --html k.html{flags}"), 0);
    assert_eq!((ran.stdout, &*ran.stderr), (folder.run(&format!("compile k.ll{flags}"), 0).stdout, ""));
    folder.read("k.html")
}

/// The lines of a stage, each as its tag, its registers and its text.
fn rows(page: &str, title: &str) -> Vec<String> {
    let section = page.split_once(&format!("<h2>{title}<")).unwrap().1.split_once("</section>").unwrap().0;
    let row = |line: &str| {
        let pieces: Vec<_> = line.split(['<', '>']).collect();
        format!("{} {} {}", pieces[1], pieces[4], pieces[8].trim())
    };
    section.lines().filter(|line| line.contains("<code>  ")).map(row).collect()
}

#[test]
fn the_page_marks_what_each_pass_changed() {
    let page = page(KERNEL, "");
    let expected = [
        "p  %v1 = alloca [4 x i8], align 4",
        "del  %v2 = add i32 %p1, 0",
        "del  %v3 = mul i32 %v2, %p2",
        "ins 4 %v2 = mul i32 %p1, %p2",
        "p 3 %v3 = sub i32 %v2, %p2",
        "p 0 store i32 %v3, ptr %p0, align 4",
        "p 0 call void @escape(ptr %v1)",
        "p 0 ret void",
    ];
    assert_eq!(rows(&page, "after gvn"), expected);
    assert!(page.contains("after promote") && !page.contains("after unroll"));
    assert!(page.contains("<li><b>sroa</b>") && page.contains("<th>gvn</th>") && page.contains(".visible .entry k("));
    assert!(!["http", "src=", "url(", "<link"].iter().any(|other_file| page.contains(other_file)));
}

#[test]
fn registers_stay_live_round_a_loop() {
    let module = "define ptx_kernel void @k(ptr %p, i32 %n) {\nentry:\n%wide = zext i32 %n to i64\nbr label %loop
        loop:\n%i = phi i32 [ 0, %entry ], [ %next, %loop ]\nstore i64 %wide, ptr %p\n%next = add i32 %i, 1
        %more = icmp ne i32 %next, %n\nbr i1 %more, label %loop, label %end\nend:\nret void\n}";
    let live: Vec<_> = rows(&page(module, " -O0"), "as read").iter().map(|row| row[2..3].to_owned()).collect();
    assert_eq!(live.concat(), "55666660");
}

#[test]
fn one_kernel_of_several_must_be_named() {
    let module = format!("{KERNEL}define ptx_kernel void @other() {{\nret void\n}}");
    let folder = Folder::with(&[("k.ll", &module)]);
    assert!(folder.run("compile k.ll -o k.ptx --html k.html", 2).stderr.contains("--keep"));
    folder.run("compile k.ll --keep k --html k.ll", 2);
    folder.run("compile k.ll --keep k --html k.html -o k.html", 2);
    folder.run("compile k.ll --keep k --html k.html --out-dir out", 2);
    assert_eq!(folder.names(""), ["k.ll"]);
    assert!(page(&module, " --keep other").contains("<h1>other</h1>"));
}

#[test]
fn a_name_adds_no_tag() {
    let page = page(&hostile_module(), "");
    assert!(page.contains("&lt;img id=planted&gt;&amp;amp;") && !page.contains("<img"));
    assert_eq!(["<script>", "</title>"].map(|tag| page.matches(tag).count()), [1, 1]);
}

/// Opens the page with `script` after it, and gives what that passes to `say`.
fn in_browser(page: &str, script: &str) -> String {
    let folder = Folder::with(&[]);
    let driver = format!(
        "<script>const said = [], say = (...all) => said.push(...all), $ = (query) => document.querySelector(query);
         const visible = (query) => [...document.querySelectorAll(query)].filter((it) => it.checkVisibility());
         const moved = () => new Promise((done) => addEventListener('hashchange', done));
         (async () => {{ {script} }})().catch(say).then(() => document.body.textContent = `[[${{said.join('|')}}]]`)</script>"
    );
    let path = folder.path().join("page.html");
    fs::write(&path, page.to_owned() + &driver).unwrap();
    let mut browser = Command::new(std::env::var_os("HEDDLE_BROWSER").unwrap_or_else(|| "chromium".into()));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-sync",
    ]);
    browser.args(["--disable-component-update", "--window-size=1400,900", "--virtual-time-budget=5000", "--dump-dom"]);
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&fs::metadata(&path).unwrap()) == 0 {
        browser.arg("--no-sandbox");
    }
    let shown = browser.arg(format!("--user-data-dir={}", folder.path().display())).arg(&path).output();
    let shown = String::from_utf8(shown.expect("this test needs chromium, or HEDDLE_BROWSER").stdout).unwrap();
    let (_, rest) = shown.split_once("<body class=\"paged\">[[").expect(&shown);
    let (said, _) = rest.rsplit_once("]]").expect(&shown);
    said.to_owned()
}

#[test]
#[ignore = "needs chromium"]
fn the_page_works_in_a_browser() {
    let script = "
        const title = () => visible('section h2').map((it) => it.firstChild.data).join();
        say(title());
        dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowRight' }));
        await moved();
        say(title());
        $('nav a[href=\"#stage-2\"]').click();
        await moved();
        say(title(), $('nav [aria-current] b').textContent, visible('.code > *').length);
        const line = $('.shown ins code'), range = document.createRange();
        range.setStart(line.firstChild, 3), range.setEnd(line.firstChild, 4);
        line.dispatchEvent(new MouseEvent('click', { bubbles: true, clientX: range.getBoundingClientRect().x }));
        say(visible('mark').map((it) => it.textContent).join());
        $('#only-changes').click();
        say(visible('.code > *').length, performance.getEntriesByType('resource').length);
        say(new Set(['p', 'ins', 'del'].map((tag) => getComputedStyle($('.shown .code ' + tag)).backgroundColor)).size);";
    assert_eq!(in_browser(&page(KERNEL, ""), script), "as read|after promote|after gvn|gvn|11|%v2,%v2|3|0|3");

    let name = serde_json::to_string(&HOSTILE.replace(['\u{1b}', '\r'], "\u{FFFD}")).unwrap().replace('<', "\\u003c");
    let script = format!("say($('h1').textContent === {name}, $('#planted') === null, document.scripts.length)");
    assert_eq!(in_browser(&page(&hostile_module(), ""), &script), "true|true|2");
}
