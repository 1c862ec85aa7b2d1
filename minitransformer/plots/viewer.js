// The attention viewer. Tokens reach the page only through textContent, so they stay text.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("attention-data").textContent);

  function unpack(text) {
    const bytes = new DataView(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
    return Array.from({ length: bytes.byteLength / 4 }, (_, i) => bytes.getFloat32(4 * i, true));
  }
  for (const kind of Object.values(data.kinds)) {
    kind.weights = kind.weights.map((layer) => layer.map(unpack));
    kind.gradients = kind.gradients && kind.gradients.map((layer) => layer.map(unpack));
  }

  // A word is { side: "queries" or "keys", index }. One that is held wins over one that is pointed at.
  const state = { kind: Object.keys(data.kinds).pop(), layer: -1, head: "mean", held: null, pointed: null };
  const same = (a, b) => Boolean(a && b) && a.side === b.side && a.index === b.index;
  let shown; // the chosen kind, with the chosen head's weights and gradients, row by row

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  function matrixOf(heads, head) {
    if (head !== "mean") return heads[head];
    return heads[0].map((_, i) => heads.reduce((sum, h) => sum + h[i], 0) / heads.length);
  }

  const largest = (values) => values.reduce((m, v) => (Number.isFinite(v) ? Math.max(m, Math.abs(v)) : m), 0);
  const minus = (text) => text.replaceAll("-", "−");
  const weightText = (value) => minus(value.toFixed(2));
  const gradientText = (value) => (value === 0 ? "0" : minus(value.toExponential(1)));

  // The figures' colours, for a share from -1 to 1.
  function colour(share) {
    if (!Number.isFinite(share)) return "#c5ccd3";
    const stops = share < 0 ? data.negative : data.positive;
    const at = Math.min(Math.abs(share), 1) * (stops.length - 1);
    const low = Math.min(Math.floor(at), stops.length - 2);
    const channel = (stop, i) => parseInt(stops[stop].slice(i, i + 2), 16);
    const mix = (i) => Math.round(channel(low, i) + (at - low) * (channel(low + 1, i) - channel(low, i)));
    return `rgb(${mix(1)}, ${mix(3)}, ${mix(5)})`;
  }

  function tint(element, share) {
    element.style.background = share ? colour(share) : "";
    element.style.color = Math.abs(share) > 0.56 ? "white" : "";
  }

  function paint(canvas, values) {
    const columns = (canvas.width = shown.keys.length);
    canvas.height = shown.queries.length;
    const context = canvas.getContext("2d");
    const reach = largest(values) || 1;
    values.forEach((value, i) => {
      context.fillStyle = colour(value / reach);
      context.fillRect(i % columns, Math.floor(i / columns), 1, 1);
    });
  }

  function choose(change) {
    const focused = document.activeElement.id;
    Object.assign(state, change, { pointed: null });
    const kind = data.kinds[state.kind];
    const side = state.held?.side; // another kind may have other words there
    if (side && JSON.stringify(kind[side]) !== JSON.stringify(shown[side])) state.held = null;
    if (!kind.weights[state.layer]?.length) {
      state.layer = kind.weights.map((heads) => heads.length > 0).lastIndexOf(true);
    }
    if (state.head >= kind.weights[state.layer].length) state.head = "mean";
    const withGradient = kind.gradients && byId("gradient").checked;
    shown = {
      ...kind,
      weight: matrixOf(kind.weights[state.layer], state.head),
      gradient: withGradient ? matrixOf(kind.gradients[state.layer], state.head) : null,
    };
    drawControls();
    drawWords();
    drawMarks();
    drawMatrices();
    drawOverview();
    drawWord();
    if (focused) byId(focused)?.focus({ preventScroll: true }); // its button was made anew
  }

  function drawControls() {
    const options = {
      kind: Object.keys(data.kinds),
      layer: [...shown.weights.keys()].filter((layer) => shown.weights[layer].length),
      head: ["mean", ...shown.weights[state.layer].keys()],
    };
    for (const [name, values] of Object.entries(options)) {
      byId(name).replaceChildren(byId(name).firstChild);
      for (const value of values) {
        const onclick = () => choose({ [name]: value });
        const button = add(byId(name), "button", { id: `${name}-${value}`, textContent: value, onclick });
        button.setAttribute("aria-pressed", value === state[name]);
      }
    }
    byId("gradient-switch").hidden = !shown.gradients;
  }

  function drawWords() {
    byId("query-name").textContent = shown.names[1];
    byId("key-name").textContent = shown.names[2];
    for (const side of ["queries", "keys"]) {
      byId(side).replaceChildren();
      shown[side].forEach((token, index) => {
        const word = add(byId(side), "button", { className: "word", id: `${side}-${index}` });
        word.onpointerenter = word.onfocus = () => point({ side, index });
        word.onclick = () => toggle({ side, index });
        add(word, "span", { className: "token", textContent: token, dir: "auto" });
        add(word, "span", { className: "weight" });
        if (shown.gradient) add(word, "span", { className: "gradient" });
      });
    }
    const rows = Math.max(shown.queries.length, shown.keys.length);
    byId("lines").setAttribute("viewBox", `0 0 1 ${rows}`);
    byId("columns").style.setProperty("--rows", rows);
    byId("columns").classList.toggle("with-gradient", Boolean(shown.gradient));
  }

  function drawMarks() {
    byId("marks").replaceChildren();
    for (const [mark, meaning] of shown.marks) {
      const line = add(byId("marks"), "p");
      add(line, "b", { textContent: mark });
      line.append(` ${meaning}`);
    }
  }

  function drawMatrices() {
    byId("matrices").replaceChildren();
    for (const name of ["weight", "gradient"].filter((name) => shown[name])) {
      const figure = add(byId("matrices"), "figure");
      const reach = largest(shown[name]);
      const signed = shown[name].some((value) => value < 0);
      const textContent =
        name === "weight"
          ? `Weights, up to ${signed ? "±" : ""}${weightText(reach)}${signed ? ". Orange is negative." : ""}`
          : `Gradient, up to ±${gradientText(reach)}. Orange: more weight here would lower the loss.`;
      const frame = add(figure, "div", { className: "matrix" });
      frame.style.maxWidth = `${Math.min(320, (360 * shown.keys.length) / shown.queries.length)}px`;
      const canvas = add(frame, "canvas");
      paint(canvas, shown[name]);
      add(frame, "div", { className: "marker" });
      add(figure, "figcaption", { className: "note", textContent });
      const rowAt = (event) => wordAt("queries", Math.floor((event.offsetY / canvas.clientHeight) * canvas.height));
      canvas.onmousemove = (event) => point(rowAt(event));
      canvas.onclick = (event) => toggle(rowAt(event));
    }
  }

  function drawOverview() {
    byId("overview").replaceChildren();
    byId("overview").style.setProperty("--heads", Math.max(...shown.weights.map((l) => l.length)));
    shown.weights.forEach((heads, layer) => {
      const row = add(byId("overview"), "div");
      add(row, "span", { className: "note", textContent: layer });
      heads.forEach((values, head) => {
        const [id, title] = [`map-${layer}-${head}`, `Layer ${layer}, head ${head}`];
        const button = add(row, "button", { id, title, onclick: () => choose({ layer, head }) });
        button.setAttribute("aria-pressed", layer === state.layer && [head, "mean"].includes(state.head));
        paint(add(button, "canvas"), values);
      });
    });
  }

  const wordAt = (side, index) => ({ side, index: Math.max(0, Math.min(index, shown[side].length - 1)) });

  function point(word) {
    state.pointed = word;
    if (!state.held) drawWord();
  }

  function hold(word) {
    Object.assign(state, { held: word, pointed: null });
    drawWord();
  }

  function toggle(word) {
    byId(`${word.side}-${word.index}`).focus({ preventScroll: true }); // so that the keys reach us
    hold(same(word, state.held) ? null : word);
  }

  function onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (event.key === "Escape") return hold(null);
    const [side, index] = event.target.id.split("-");
    const from = event.target.matches(".word") ? { side, index: Number(index) } : state.held;
    if (!from) return; // the keys still scroll the page
    const to = {
      ArrowUp: wordAt(from.side, from.index - 1),
      ArrowDown: wordAt(from.side, from.index + 1),
      ArrowLeft: wordAt("queries", from.index),
      ArrowRight: wordAt("keys", from.index),
    }[event.key];
    if (!to) return;
    event.preventDefault();
    hold(to);
    byId(`${to.side}-${to.index}`).focus();
  }

  // Show one word's row or column of the matrix; with no word, all of it.
  function drawWord() {
    const word = state.held ?? state.pointed;
    const columns = shown.keys.length;
    const cell = (i) => (word.side === "queries" ? word.index * columns + i : i * columns + word.index);
    const gradientReach = (shown.gradient && largest(shown.gradient)) || 1;
    for (const side of ["queries", "keys"]) {
      [...byId(side).children].forEach((element, i) => {
        const [token, weight, gradient] = element.children;
        const opposite = word !== null && word.side !== side;
        element.classList.toggle("chosen", same(word, { side, index: i }));
        element.setAttribute("aria-pressed", same(state.held, { side, index: i }));
        tint(token, opposite ? shown.weight[cell(i)] : 0);
        weight.textContent = opposite ? weightText(shown.weight[cell(i)]) : "";
        if (!gradient) return;
        tint(gradient, opposite ? shown.gradient[cell(i)] / gradientReach : 0);
        gradient.textContent = opposite ? gradientText(shown.gradient[cell(i)]) : "";
      });
    }
    drawLines(word);
    for (const marker of document.querySelectorAll(".marker")) {
      const count = word && shown[word.side].length;
      const span = word && `${(100 * word.index) / count}%`;
      const rest = word && `${100 - (100 * (word.index + 1)) / count}%`;
      marker.hidden = !word;
      marker.style.inset = word?.side === "queries" ? `${span} 0 ${rest} 0` : `0 ${rest} 0 ${span}`;
    }
    byId("reading").textContent = word
      ? describe(word, cell)
      : `${shown.names[0]}. Point at a word to see what it attends to. Click or tap to hold it.`;
    byId("release").disabled = !state.held;
  }

  function drawLines(word) {
    const lines = byId("lines");
    lines.replaceChildren();
    shown.weight.forEach((value, i) => {
      const at = { queries: Math.floor(i / shown.keys.length), keys: i % shown.keys.length };
      const strength = Math.min(Math.abs(value), 1);
      if (!(strength >= 0.02)) return;
      const lit = word && at[word.side] === word.index;
      const [from, to] = [at.queries + 0.5, at.keys + 0.5];
      const path = lines.appendChild(document.createElementNS(lines.namespaceURI, "path"));
      path.setAttribute("d", `M0 ${from} C0.4 ${from} 0.6 ${to} 1 ${to}`);
      path.style.stroke = (value < 0 ? data.negative : data.positive)[2];
      path.style.strokeWidth = 1 + strength * (lit ? 6 : 2);
      path.style.opacity = lit ? 0.2 + 0.8 * strength : strength * (word ? 0.12 : 0.9);
    });
  }

  function describe(word, cell) {
    const isQuery = word.side === "queries";
    const strongest = shown[isQuery ? "keys" : "queries"]
      .map((token, i) => ({ token, weight: shown.weight[cell(i)] }))
      .filter(({ weight }) => Math.abs(weight) >= 0.005)
      .sort((a, b) => Math.abs(b.weight) - Math.abs(a.weight))
      .slice(0, 3)
      .map(({ token, weight }) => `“${token}” (${weightText(weight)})`);
    const verb = isQuery ? "attends most to" : "is attended to most by";
    return `“${shown[word.side][word.index]}” ${verb} ${strongest.join(", ") || "nothing"}.`;
  }

  byId("gradient").onchange = () => choose({});
  byId("viewer").onmouseleave = () => point(null);
  byId("viewer").onkeydown = onKey;
  byId("release").onclick = () => toggle(state.held);
  choose({});
  byId("viewer").hidden = false;
  for (const notice of document.querySelectorAll(".blocked")) notice.remove();
})();
