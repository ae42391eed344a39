// Writes down which lines each test of Node's test runner runs. Every Node of a trial loads it first.
//
// V8 counts what runs, and gives the counts since it was last asked. The runner runs each test as an asynchronous
// resource of the type "Test", so the counts are taken whenever another of those is entered.
"use strict";

const { createHook } = require("node:async_hooks");
const { appendFileSync, readFileSync, statSync } = require("node:fs");
const { fileURLToPath } = require("node:url");
const { isMainThread } = require("node:worker_threads");

const ROOT = `${process.env.TREADLE_PROBE_ROOT}/`;
const REPORT = process.env.TREADLE_PROBE_REPORT;
const WATCH = JSON.parse(process.env.TREADLE_PROBE_WATCH ?? "null");
const sources = new Map();

// The tests must go on as they would unwatched. For one, the process that `node --test` itself is has no inspector.
function harmlessly(step) {
  try {
    step();
  } catch {}
}

function report(record) {
  harmlessly(() => appendFileSync(REPORT, `${JSON.stringify(record)}\n`));
}

// The path within the workspace. Empty for any other file, and for an installed package's.
function ownPath(location = "") {
  const file = location.startsWith("file:") ? fileURLToPath(location) : location;
  if (!file.startsWith(ROOT) || file.includes("/node_modules/")) return "";
  return file.slice(ROOT.length);
}

// A file's length, and the offsets at which the code of each line starts. Null if it cannot be read.
function sourceOf(path) {
  if (!sources.has(path)) {
    try {
      const text = readFileSync(ROOT + path, "utf8");
      const starts = [...text.matchAll(/(?<=^|\n)[ \t]*/g)].map((found) => found.index + found[0].length);
      sources.set(path, { length: text.length, starts });
    } catch {
      sources.set(path, null);
    }
  }
  return sources.get(path);
}

// How many lines have their code start before `offset`.
function linesBefore(starts, offset) {
  let [low, high] = [0, starts.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (starts[middle] < offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The lines that ran inside functions. V8 lists an outer range before those within it, which overrule it.
function linesRun(functions, { starts }) {
  const ran = new Set();
  for (const { ranges } of functions) {
    for (const { startOffset, endOffset, count } of ranges) {
      const last = linesBefore(starts, endOffset);
      for (let line = linesBefore(starts, startOffset) + 1; line <= last; line++) {
        if (count) ran.add(line);
        else ran.delete(line);
      }
    }
    // A function may start in the middle of a line, and end there too.
    if (ranges[0].count) ran.add(linesBefore(starts, ranges[0].startOffset + 1));
  }
  return [...ran];
}

function takeLines(session) {
  const lines = {};
  session.post("Profiler.takePreciseCoverage", (error, taken) => {
    for (const { url, functions } of taken?.result ?? []) {
      const path = ownPath(url);
      const source = path && (WATCH.paths?.includes(path) ?? true) && sourceOf(path);
      if (!source) continue;
      const [first] = functions;
      const isWholeFile = first.functionName === "" && first.ranges[0].startOffset === 0;
      // One character of difference is a byte order mark. More means that a loader has rewritten the file.
      if (isWholeFile && Math.abs(first.ranges[0].endOffset - source.length) > 1) report({ unwatched: path });
      lines[path] = linesRun(isWholeFile ? functions.slice(1) : functions, source);
    }
  });
  return lines;
}

function watch() {
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  const startedBy = process.env.TREADLE_PROBE_TEST ?? "";
  const tests = new Map();
  let running = null;

  const pathOf = (test) => ownPath(test.loc?.file ?? process.argv[1]);
  const nameOf = (test) => `${pathOf(test)} > ${test.name}`;

  function switchTo(test) {
    const lines = takeLines(session);
    if (running) {
      const failed = Boolean(running.error) && !running.isTodo;
      const place = { path: pathOf(running), line: running.loc?.line ?? 0 };
      report({ test: nameOf(running), title: running.name, ...place, failed, lines });
    } else {
      report({ test: startedBy, lines });
    }
    running = test;
    if (test) process.env.TREADLE_PROBE_TEST = nameOf(test).replaceAll("\0", "");
  }

  createHook({
    init(id, type, trigger, resource) {
      // Suites and hooks have that type too, but classes of their own.
      if (type === "Test" && resource.constructor.name === "Test" && !startedBy) tests.set(id, resource);
    },
    before(id) {
      const test = tests.get(id);
      if (test?.parent && test !== running) harmlessly(() => switchTo(test));
    },
  }).enable();
  process.on("exit", () => harmlessly(() => switchTo(null)));
}

// The runner starts a process for each file of tests. One outside the focus runs only if the trial is still young.
function isPassedOver() {
  const isTestFile = process.env.NODE_TEST_CONTEXT && !process.env.TREADLE_PROBE_TEST;
  if (!isTestFile || !WATCH.focus || WATCH.focus.paths.includes(ownPath(process.argv[1]))) return false;
  return Date.now() - statSync(__filename).mtimeMs > 1000 * WATCH.focus.others_seconds;
}

// Taking V8's counts would spoil those of the project's own coverage tool.
if (WATCH && isMainThread && !process.env.NODE_V8_COVERAGE) {
  harmlessly(() => {
    if (!isPassedOver()) return watch();
    report({ passed_over: true });
    process.exit(0);
  });
}
