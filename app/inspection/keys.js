"use strict";
// The keys of a tree whose rows are siblings, each with its aria-level. A click folds or unfolds.

const level = (row) => Number(row.getAttribute("aria-level"));
const expanded = (row) => row.getAttribute("aria-expanded");

function parentRow(row) {
  let above = row.previousElementSibling;
  while (above && level(above) >= level(row)) above = above.previousElementSibling;
  return above;
}

const TREE_KEYS = {
  ArrowDown: (row) => row.nextElementSibling?.focus(),
  ArrowUp: (row) => row.previousElementSibling?.focus(),
  ArrowRight: (row) => (expanded(row) === "false" ? row.click() : expanded(row) && row.nextElementSibling.focus()),
  ArrowLeft: (row) => (expanded(row) === "true" ? row.click() : parentRow(row)?.focus()),
  Home: (row) => row.parentElement.firstElementChild.focus(),
  End: (row) => row.parentElement.lastElementChild.focus(),
  Enter: (row) => row.click(),
  " ": (row) => row.click(),
};
