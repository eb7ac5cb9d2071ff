// The list of cameras, one camera whole, and the search. Frames can be selected and moved.

import { count, describe, enlarge, get, link, make, picture, post } from "./parts.js";

// By content. A selection lasts across the pages of one camera or search.
const selected = new Set();
let selectedIn = "";

function pages(place, { page, pages: last }) {
  const to = (number, text) => make("a", { href: link({ ...place, page: number }) }, text);
  const parts = [page > 1 && to(page - 1, "Previous"), `Page ${page} of ${last}`, page < last && to(page + 1, "Next")];
  return last > 1 && make("div", { className: "bar" }, parts);
}

function cameraTiles(rows) {
  const tile = (camera) =>
    make(
      "a",
      { className: "tile", href: link({ view: "camera", name: camera.camera }) },
      picture(camera, { loading: "lazy" }),
      make("span", {}, make("b", {}, camera.camera)),
      describe(camera),
    );
  return make("div", { className: "grid" }, rows.map(tile));
}

function typed(name, placeholder, text, submit) {
  const input = make("input", { name, placeholder, ariaLabel: placeholder, required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(input.value.trim());
  };
  return make("form", { onsubmit }, input, make("button", {}, text));
}

function frameTiles(place, found, act, whole) {
  const scope = link({ ...place, page: 1 });
  if (scope !== selectedIn) selected.clear();
  selectedIn = scope;
  const total = make("b", {});
  let anchor = 0;

  function select(frames, on) {
    frames.forEach((frame) => selected[on ? "add" : "delete"](frame.content));
    boxes.forEach((box, at) => (box.checked = selected.has(found.rows[at].content)));
    total.textContent = `${selected.size} selected`;
    moving.forEach((button) => (button.disabled = !selected.size));
  }

  const move = (camera) =>
    act(async () => {
      await post("move", { contents: [...selected], camera });
      selected.clear();
    });

  const boxes = found.rows.map((frame) => make("input", { type: "checkbox", ariaLabel: frame.image }));
  const tiles = found.rows.map((frame, at) => {
    const onclick = (event) => {
      if (event.target.closest("a")) return;
      const span = event.shiftKey ? [Math.min(anchor, at), Math.max(anchor, at)] : [at, at];
      select(found.rows.slice(span[0], span[1] + 1), !selected.has(frame.content));
      anchor = at;
    };
    const owner = make("a", { href: link({ view: "camera", name: frame.camera }) }, frame.camera);
    return make(
      "div",
      { className: frame.doubtful ? "tile doubtful" : "tile", onclick, ondblclick: () => enlarge(frame) },
      boxes[at],
      picture(frame, { loading: "lazy" }),
      make("span", {}, frame.image),
      make("span", { className: "soft" }, !whole && owner, " ", frame.partition),
    );
  });
  const form = typed("camera", "Camera", "Move there", move);
  const moving = [form.lastChild, make("button", { onclick: () => move("new") }, "Move to a new camera")];
  const choosing = [
    make("button", { onclick: () => select(found.rows, true) }, "Select this page"),
    make("button", { onclick: () => (selected.clear(), select([], false)) }, "Clear"),
  ];
  select([], false);
  return [
    make("p", { className: "soft" }, "Click to select, with Shift for a range. Double-click to enlarge. Doubtful frames are orange."),
    make("div", { className: "grid" }, tiles),
    make("div", { id: "moving", className: "bar" }, total, choosing, form, moving[1], pages(place, found)),
  ];
}

export async function cameras(place) {
  const found = await get("cameras", { page: place.page ?? 1 });
  return [
    make("h2", {}, count(found.total, "camera")),
    make("p", { className: "soft" }, "Any that is in two partitions comes first, and then the largest."),
    cameraTiles(found.rows),
    pages(place, found),
  ];
}

export async function camera(place, act) {
  const found = await get("camera", { name: place.name, page: place.page ?? 1 });
  // It may have been merged or renamed.
  if (location.hash === link(place)) history.replaceState(null, "", link({ ...place, name: found.camera }));
  const change = (path, body) => act(() => post(path, { camera: found.camera, ...body }));
  return [
    make(
      "div",
      { className: "bar" },
      make("h2", {}, found.camera),
      describe(found),
      make("span", { className: "gap" }),
      typed("name", "New name", "Rename", (name) => change("rename", { name })),
      typed("into", "Other camera", "Merge into it", (into) => change("merge", { into })),
    ),
    frameTiles(place, found, act, true),
  ];
}

export async function search(place, act) {
  const [named, found] = await Promise.all([
    get("cameras", { text: place.text }),
    get("search", { text: place.text, page: place.page ?? 1 }),
  ]);
  return [
    make("h2", {}, `“${place.text}” is in the names of ${count(found.total, "image")} and ${count(named.total, "camera")}`),
    named.total > 0 && found.page === 1 && cameraTiles(named.rows),
    found.total > 0 && frameTiles(place, found, act, false),
  ];
}
