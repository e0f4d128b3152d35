// Draws each [data-figure] while it is on the screen, and again when its data changes.
"use strict";

const figures = (() => {
  const config = { displayModeBar: false, responsive: true, scrollZoom: false, showTips: false };
  const visible = new Set();
  const drawn = new WeakMap();
  let webgl;

  function draw(element) {
    if (!visible.has(element) || drawn.get(element) === element.dataset.figure) return;
    drawn.set(element, element.dataset.figure);
    let figure = JSON.parse(element.dataset.figure);
    if (figure.flat) {
      webgl ??= Boolean(document.createElement("canvas").getContext("webgl"));
      if (!webgl) figure = figure.flat;
    }
    Plotly.react(element, figure.data, figure.layout, config);
  }

  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      visible[isIntersecting ? "add" : "delete"](target);
      draw(target);
    }
  }, { rootMargin: "200px" });

  const within = (node) => node.querySelectorAll?.("[data-figure]") ?? [];

  function watch(node) {
    within(node).forEach((element) => observer.observe(element));
  }

  function release(node) {
    for (const element of within(node)) {
      observer.unobserve(element);
      visible.delete(element);
      Plotly.purge(element);
    }
  }

  addEventListener("beforeprint", () => {
    for (const element of within(document)) {
      if (element.checkVisibility()) visible.add(element);
      draw(element);
    }
  });
  watch(document);
  return { draw, watch, release };
})();
