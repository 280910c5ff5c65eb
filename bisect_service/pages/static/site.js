// Every page reads without this. It adds copying, dropping, a job that fills in as it runs,
// and the static site's search.
"use strict";

function showCopyButtons() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = false;
}

document.addEventListener("click", async ({ target }) => {
  const source = document.getElementById(target.dataset?.copy);
  if (!source) return;
  const label = (target.dataset.label ??= target.textContent);
  try {
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that are not on HTTPS.
    source.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(source);
    target.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (target.textContent = label), 2000);
});

// The server draws the job; an event only says when to ask again.
function follow(live) {
  const events = new EventSource(live.dataset.events);
  let busy = false;
  let stale = false;
  events.onmessage = async ({ data }) => {
    if (!["queued", "running"].includes(JSON.parse(data).state)) events.close();
    stale = true;
    while (stale && !busy) {
      [busy, stale] = [true, false];
      try {
        const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
        redraw(live, page.getElementById("live"));
      } catch {
        stale = true;
      }
      await new Promise((resume) => setTimeout(resume, stale ? 400 : 100));
      busy = false;
    }
  };
}

function redraw(live, fresh) {
  if (!fresh) return;
  const focused = live.contains(document.activeElement) && document.activeElement.id;
  // The heading stays in place, so that a screen reader hears it change.
  const [answer, ...rest] = live.children;
  const [newAnswer, ...newRest] = fresh.children;
  if (answer.textContent !== newAnswer.textContent) answer.textContent = newAnswer.textContent;
  rest.forEach((element) => element.remove());
  live.append(...newRest);
  showCopyButtons();
  if (focused) document.getElementById(focused)?.focus();
}

async function* filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((found, failed) => entry.file(found, failed));
    yield new File([file], entry.fullPath.slice(1));
  } else if (![".terraform", ".git"].includes(entry.name)) {
    const reader = entry.createReader();
    for (let batch; (batch = await new Promise((found) => reader.readEntries(found))).length; ) {
      for (const child of batch) yield* filesUnder(child);
    }
  }
}

function acceptDrops(form) {
  function choose(files) {
    const chosen = new DataTransfer();
    files.forEach((file) => chosen.items.add(file));
    const isArchive = files.length === 1 && /\.(zip|t?gz)$/i.test(files[0].name);
    form.elements[isArchive ? "files" : "archive"].value = "";
    form.elements[isArchive ? "archive" : "files"].files = chosen.files;
    document.getElementById("dropped").textContent = files.length === 1 ? files[0].name : `${files.length} files`;
  }
  form.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  form.addEventListener("dragleave", () => form.classList.remove("dropping"));
  form.addEventListener("drop", async (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    form.classList.remove("dropping");
    const items = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    const files = [];
    for (const item of items) {
      if (item instanceof File) files.push(item);
      else for await (const file of filesUnder(item)) files.push(file);
    }
    choose(files);
  });
  // Downloaded providers alone would pass the upload limit.
  form.elements.files.addEventListener("change", ({ target }) => {
    choose([...target.files].filter((file) => !/\/\.(terraform|git)\//.test(file.webkitRelativePath)));
  });
}

// The rule of `matches` in views.py.
function matches(words, query) {
  const isPasted = words.split("\n").some((line) => line.length > 12 && query.includes(line));
  return isPasted || query.split(" ").every((word) => words.includes(word));
}

function searchInPage(section) {
  const form = section.querySelector("form");
  const rows = [...section.querySelectorAll("[data-words]")];
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const query = form.elements.q.value.toLowerCase().replace(/[\s\u2500-\u257f]+/g, " ").trim();
    for (const row of rows) row.hidden = !query || !matches(row.dataset.words, query);
    section.querySelector(".empty").hidden = !query || rows.some((row) => !row.hidden);
  });
  section.hidden = false;
}

showCopyButtons();
document.querySelectorAll("#static-search").forEach(searchInPage);
document.querySelectorAll("[data-events]").forEach(follow);
document.querySelectorAll("#submit").forEach(acceptDrops);
