// Shows one stage at a time, steps through them with the arrow keys, and marks the uses of a name that is clicked.
const links = [...document.querySelectorAll("nav a")];
const current = () => Math.max(0, links.findIndex((link) => link.hash === location.hash));

function show() {
  links.forEach((link, index) => {
    link.ariaCurrent = index === current() ? "page" : null;
    document.querySelector(link.hash).classList.toggle("shown", index === current());
  });
}

function markUses(name) {
  // A removed line has the numbering of the stage before.
  for (const code of document.querySelectorAll(".shown .code > :not(del) code")) {
    const pieces = code.textContent.split(/(%[\w.]+|^b\d+)/).map((piece) => {
      if (piece !== name && "%" + piece !== name) return piece;
      return Object.assign(document.createElement("mark"), { textContent: piece });
    });
    code.replaceChildren(...pieces);
  }
}

/** The value or the block under the pointer. */
function nameAt({ target, clientX }) {
  const code = target.closest(":not(del) > code");
  if (!code) return null;
  const range = document.createRange();
  range.selectNodeContents(code);
  const { left, width } = range.getBoundingClientRect();
  const column = ((clientX - left) / width) * code.textContent.length;
  const found = [...code.textContent.matchAll(/%[\w.]+|^b\d+/g)].find(
    (match) => match.index <= column && column < match.index + match[0].length,
  );
  return found ? found[0].replace(/^b/, "%b") : null;
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  const next = links[current() + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  if (next && !event.altKey && !event.metaKey) {
    event.preventDefault();
    next.click();
  }
});
document.querySelector("main").addEventListener("click", (event) => {
  if (getSelection().isCollapsed) markUses(nameAt(event));
});
document.body.classList.add("paged");
show();
