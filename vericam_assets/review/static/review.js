// The frame around the views: the leak figures, undo, publishing, and the keyboard.

import { camera, cameras, search } from "./cameras.js";
import { byId, count, get, link, make, percent, post, say } from "./parts.js";
import { questions } from "./questions.js";

const VIEWS = { questions, cameras, camera, search };
const POLL_SECONDS = 5;
let state = null;
let busy = false;
// A reply that a later request has overtaken is dropped.
const latest = { view: 0, state: 0 };

async function showView(given) {
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const turn = ++latest.view;
  const view = Object.hasOwn(VIEWS, place.view) ? VIEWS[place.view] : questions;
  const parts = await view(place, act, given).catch((error) => [
    make("p", { className: "notice" }, error.message, " ", make("a", { href: link({ view: "cameras" }) }, "See all cameras")),
  ]);
  if (turn === latest.view) byId("view").replaceChildren(...parts.flat().filter(Boolean));
}

function figure({ partition, estimate, upper, visible }) {
  const title = `${percent(visible)} was found across the split. The rest allows for cameras that turned out of sight.`;
  return make("span", { className: "leak", title }, `Leak into ${partition} `, make("b", {}, percent(estimate)), ` (at most ${percent(upper)})`);
}

function showButton() {
  const mending = byId("keep").checked;
  byId("publish").textContent = !state.has_split ? "Write the tables" : mending ? "Mend and export" : "Re-split and export";
}

async function showState() {
  const turn = ++latest.state;
  const fresh = await get("state");
  if (turn !== latest.state) return;
  if (!state) byId("keep").checked = fresh.watch || fresh.extended;
  state = fresh;
  document.title = `Review ${state.name} · VeriCam`;
  document.body.classList.remove("stale");
  byId("name").textContent = state.name;
  byId("leaks").replaceChildren(...state.leaks.map(figure));
  const divided = `${count(state.divided, "camera")} in two partitions. `;
  byId("counts").replaceChildren(
    state.divided ? make("span", { className: "warning" }, divided) : "",
    `${count(state.images, "image")}, ${count(state.cameras, "camera")}.`,
    state.unpublished ? ` ${count(state.unpublished, "change")} stored, to be written to the tables.` : "",
  );
  Object.assign(byId("undo"), { disabled: !state.undo, title: state.undo ? `Undo: ${state.undo}` : "" });
  byId("keeping").hidden = !state.has_split || state.watch;
  byId("publish").disabled = busy;
  showButton();
}

const complain = (error) => say(error.message, true);

// Make one change at a time. It returns the next questions, a message, or nothing.
async function act(change) {
  if (busy) return;
  busy = true;
  document.body.classList.add("stale");
  const before = state?.changes;
  let result, failed;
  try {
    result = await change();
  } catch (error) {
    failed = error;
  }
  // A mistake in a form leaves what was typed and selected.
  if (!failed || document.querySelector(".sides")) await showView(Array.isArray(result) ? result : undefined);
  const told = typeof result === "string";
  say(failed?.message ?? (told ? result : ""), Boolean(failed));
  busy = false;
  byId("undo").disabled &&= Boolean(failed);
  const turn = latest.view;
  await showState().catch(complain);
  const changed = !failed && !told && state.changes !== before;
  if (changed && turn === latest.view) say(`Latest: ${state.undo}.`);
}

byId("undo").onclick = () => act(async () => `Undone: ${await post("undo")}.`);
byId("keep").onchange = showButton;
byId("publish").onclick = () =>
  act(async () => {
    byId("publish").disabled = true;
    say("Writing the tables and exports…");
    const { moved, folder } = await post("publish", { resplit: state.has_split && !byId("keep").checked });
    return `Written to ${folder}.${state.has_split ? ` ${count(moved, "image")} changed partition.` : ""}`;
  });
byId("search").onsubmit = (event) => {
  event.preventDefault();
  const { text } = event.target.elements;
  location.hash = link(text.value.trim() ? { view: "search", text: text.value } : { view: "cameras" });
  text.blur();
};
byId("large").onclick = () => byId("large").close();

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox])");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || byId("large").open) return;
  const key = event.key.toLowerCase();
  if (key === "/") {
    event.preventDefault();
    byId("search").elements.text.select();
  }
  if (key === "u") byId("undo").click();
  [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key)?.click();
});
addEventListener("hashchange", () => showView().then(() => scrollTo(0, 0)));
// A watch or a command may change the results meanwhile.
setInterval(() => busy || document.hidden || showState().catch(complain), 1000 * POLL_SECONDS);
showView();
showState().catch(complain);
