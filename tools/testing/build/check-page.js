// SPDX-License-Identifier: GPL-2.0
// Runs at the end of a report page, for suites/report-page.sh, and puts its result in the title.

const failures = [];
let checkCount = 0;
function check(condition, description) {
  if (!condition) failures.push(description);
  checkCount++;
}

const selectAll = selector => [...document.querySelectorAll(selector)];
const readText = selector => document.querySelector(selector)?.innerText ?? "";
const isSorted = (values, sign) => values.every((value, i) => i === 0 || sign * (value - values[i - 1]) >= 0);

function checkSorting(section, title) {
  const heading = selectAll(`${section} th`).find(heading => heading.innerText === title);
  const readColumn = () => selectAll(`${section} tbody tr`).map(row => parseFloat(row.cells[heading.cellIndex].innerText));
  check(new Set(readColumn()).size > 1, `${section} has different values under ${title}`);
  for (const sign of [-1, 1]) {
    heading.querySelector("button").click();
    check(isSorted(readColumn(), sign), `${section} is sorted by ${title} with sign ${sign}`);
  }
}

try {
  check(/DRAM/.test(readText(".finding")), "the first finding is DRAM");
  check(/^find_value <img src=x/.test(readText("#functions tbody td")), "the binary's name is text");
  check(document.images.length === 0, "no name became an element");
  check(/inlined at/.test(readText("#lines")), "inlined frames are listed");
  check(/insert_node[^]*\+128/.test(readText("#objects tbody td")), "the node's offsets are visible");
  check(/false sharing: PACKED_COUNTERS/.test(readText("#cache-lines")), "the shared line is listed");
  const bars = selectAll("#histogram svg rect").map(bar => bar.getBoundingClientRect());
  check(bars.some(bar => bar.height > 100 && bar.width > 10), "the histogram has a tall bar");
  check(document.querySelector("#functions .bar .dram").offsetWidth > 30, "the top function has a DRAM bar");
  check(document.documentElement.scrollWidth <= innerWidth, "the page fits the window");
  for (const section of ["#functions", "#lines", "#objects"]) {
    for (const title of ["Share", "Samples", "Mean cycles"]) checkSorting(section, title);
  }
  document.title = failures.length ? `failed: ${failures.join("; ")}` : `passed ${checkCount} checks`;
} catch (error) {
  document.title = `failed: ${error.message}`;
}
