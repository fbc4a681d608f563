"use strict";
// The patterns of paths.py, for the page. A test holds the two to the same answers.

const BRANCH = "part";
const stepLabel = (step) => step.split("#")[0];

// Only * is special. Each piece takes its first match, so no pattern can make this slow.
function nameTest(pattern) {
  const [start, ...pieces] = pattern.toLowerCase().split("*");
  const end = pieces.pop();
  return (text) => {
    const name = text.toLowerCase();
    if (end === undefined) return name === start;
    let from = start.length;
    for (const piece of pieces) {
      const found = name.indexOf(piece, from);
      if (found < 0) return false;
      from = found + piece.length;
    }
    return name.startsWith(start) && name.endsWith(end) && from <= name.length - end.length;
  };
}

function stepTest(pattern) {
  const test = nameTest(pattern);
  if (!pattern.includes("#")) return (step) => test(stepLabel(step));
  return (step) => test(step.includes("#") ? step : `${step}#1`);
}

function pathTest(pattern) {
  const wanted = pattern.replace(/^\/+|\/+$/g, "").split("/");
  const keepsBranches = wanted.some((step) => stepLabel(step) === BRANCH);
  const tests = wanted.map(stepTest);
  return (path) => {
    const steps = path.split("/").filter((step) => keepsBranches || stepLabel(step) !== BRANCH);
    const from = (start) => start + tests.length <= steps.length && tests.every((t, i) => t(steps[start + i]));
    return steps.some((_, start) => from(start));
  };
}
