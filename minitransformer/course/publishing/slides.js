"use strict";

const slides = [...document.querySelectorAll("section")];
const STEPS = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, Enter: 1, End: Infinity,
                ArrowLeft: -1, ArrowUp: -1, PageUp: -1, Backspace: -1, Home: -Infinity };
let current = 0;

// Fonts differ from one computer to the next, so the size of the text is chosen here.
function fit(slide) {
  const body = slide.querySelector(".body"), picture = slide.querySelector("figure img");
  const words = slide.querySelector(".words");
  if (!words) return;
  const readable = slide.matches(".answer") ? 26 : 20;  // an answer's figure has just been shown
  let best = { size: 16, beside: false, cramped: true, score: 0 };
  for (let size = 30; size >= 16 && size / readable > best.score; size--) {
    for (const beside of picture ? [false, true] : [false]) {
      arrange(body, { size, beside });
      if (words.offsetHeight > body.clientHeight || words.scrollWidth > words.clientWidth) continue;
      // Text and figure compete for room. Favour whichever would be harder to read.
      const score = Math.min(size / readable, picture ? magnification(picture) : Infinity);
      if (score > best.score) best = { size, beside, score };
    }
  }
  arrange(body, best);
  if (picture && slide.matches(".answer") && best.size < 21) {
    picture.parentElement.remove();
    fit(slide);
  }
}

function arrange(body, { size, beside, cramped = false }) {
  body.style.fontSize = `${size}px`;
  body.classList.toggle("beside", beside);
  body.classList.toggle("cramped", cramped);
}

// How much larger than in a notebook a figure is shown.
function magnification(picture) {
  const tallest = picture.clientHeight * picture.naturalWidth / picture.naturalHeight;
  return Math.min(picture.clientWidth, tallest) / (picture.getAttribute("width") || 640);
}

function show(index) {
  current = Math.max(0, Math.min(slides.length - 1, index));
  slides.forEach((slide, i) => slide.classList.toggle("current", i === current));
  location.replace(`#${current + 1}`);
}

function followAddress() {
  show((parseInt(location.hash.slice(1), 10) || 1) - 1);
}

function scale() {
  document.body.style.setProperty("--scale", Math.min(innerWidth / 1280, innerHeight / 720));
}

slides.forEach((slide, i) => {
  const footer = slide.appendChild(document.createElement("footer"));
  for (const text of [document.title, `${i + 1} / ${slides.length}`]) {
    footer.appendChild(document.createElement("span")).textContent = text;
  }
});

addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "f") document.documentElement.requestFullscreen();
  if (!(event.key in STEPS) || (event.key === "Enter" && event.target.closest("a"))) return;
  event.preventDefault();
  show(current + STEPS[event.key] * (event.key === " " && event.shiftKey ? -1 : 1));
});
document.body.addEventListener("click", (event) => {
  if (event.target.closest("a") || String(getSelection())) return;
  show(current + (event.clientX < innerWidth / 5 ? -1 : 1));
});
addEventListener("hashchange", followAddress);
addEventListener("resize", scale);
addEventListener("load", () => slides.forEach(fit));  // by then the figures have their sizes
scale();
followAddress();
