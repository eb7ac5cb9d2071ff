// What every view uses. Text only ever enters the page as text, never as markup.

const token = document.querySelector("meta[name=token]").content;

export const byId = (id) => document.getElementById(id);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const link = (place) => `#${new URLSearchParams(place)}`;

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function say(text, failed = false) {
  Object.assign(byId("message"), { textContent: text, className: failed ? "failed" : "" });
}

async function call(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The review has stopped. Your earlier answers are stored.");
  });
  const body = await response.json().catch(() => ({}));
  if (response.ok) return body;
  throw new Error(typeof body.detail === "string" ? body.detail : "That did not work.");
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body = {}) =>
  call(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-VeriCam-Token": token },
    body: JSON.stringify(body),
  });

export function picture(frame, properties = {}) {
  const name = frame.image ?? frame.camera;
  const src = `/pictures/${frame.content}`;
  // The reply says why, as when the images have moved.
  const onerror = () =>
    fetch(src)
      .then((response) => response.json())
      .then((body) => say(body.detail, true), console.debug);
  return make("img", { ...properties, onerror, src, alt: name, title: name });
}

export function enlarge(frame) {
  const [image, caption] = byId("large").children;
  image.removeAttribute("src");
  image.src = `/pictures/${frame.content}?large=true`;
  caption.textContent = frame.image;
  byId("large").showModal();
}

export function describe(camera) {
  const partitions = camera.partitions.join(" and ");
  const className = camera.partitions.length > 1 ? "warning" : "soft";
  return make("span", { className }, count(camera.images, "image"), partitions && ` in ${partitions}`);
}
