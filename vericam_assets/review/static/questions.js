// "One camera or two?", a pair at a time.

import { count, describe, enlarge, get, link, make, percent, picture, post } from "./parts.js";

const ANSWERS = [
  ["1", "One camera", true],
  ["2", "Two cameras", false],
  ["s", "Cannot tell", null],
];

function side(camera) {
  const href = link({ view: "camera", name: camera.camera });
  const frames = camera.frames.map((frame) => picture(frame, { onclick: () => enlarge(frame) }));
  return make(
    "section",
    { className: "side" },
    make("h3", {}, make("a", { href }, camera.camera), " ", describe(camera)),
    make("div", { className: "grid" }, frames),
  );
}

export async function questions(_place, act, lined) {
  const [question, next] = lined ?? (await get("questions"));
  if (!question) {
    return [
      make("h2", {}, "No questions are left"),
      make("p", {}, "No other cameras resemble each other, apart from any that you skipped."),
    ];
  }
  // The next pictures load while the user looks at these.
  next?.sides.forEach((camera) => camera.frames.forEach((frame) => picture(frame)));
  const [first, second] = question.sides.map((camera) => camera.frames[0].content);
  const buttons = ANSWERS.map(([key, text, one]) => {
    const onclick = () => act(() => post("answer", { first, second, one }));
    const button = make("button", { onclick }, make("kbd", {}, key.toUpperCase()), " ", text);
    button.dataset.key = key;
    return button;
  });
  const likely = question.probability < 0.001 ? "Under 0.1%" : percent(question.probability);
  const stake = question.at_stake && `, with ${count(question.at_stake, "held-out image")} at stake`;
  return [
    make(
      "div",
      { className: "bar" },
      make("h2", {}, "One camera or two?"),
      buttons,
      make("span", { className: "soft" }, `${likely} likely to be one${stake || ""}.`),
    ),
    make("div", { className: "sides" }, question.sides.map(side)),
    make(
      "p",
      { className: "soft" },
      "A camera is one device at one place, even if it has turned or zoomed. ",
      "Click a frame to enlarge it, or a name to see the whole camera.",
    ),
  ];
}
