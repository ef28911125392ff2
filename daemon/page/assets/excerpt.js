// Reads what excerpt.cpp writes. A table is an object of columns; a node is an index into `nodes`, or -1 for all.

export const SERIES_COLUMNS = ["time", "observed", "expected", "low", "high", "score", "estimated"];
const TABLE_COLUMNS = ["origin", "destination", ...SERIES_COLUMNS];

async function readColumn(text, count) {
  const letters = atob(text);
  const deflated = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; ++at) deflated[at] = letters.charCodeAt(at);
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const column = new Float64Array(count);
  for (let row = 0, at = 0, number = 0; row < count; ++row) {
    let zigzag = 0;
    let weight = 1;
    for (; bytes[at] >= 128; weight *= 128) zigzag += (bytes[at++] - 128) * weight;
    zigzag += bytes[at++] * weight;
    column[row] = number += zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
  }
  return column;
}

export async function readTable(excerpt, measure) {
  const { count, columns } = excerpt.measures[measure] ?? { count: 0 };
  const table = {};
  for (const name of TABLE_COLUMNS) {
    table[name] = count ? await readColumn(columns[name === "time" ? "bin" : name], count) : [];
  }
  const start = Date.parse(excerpt.start);
  const valueOf = (level) => (level ? Math.exp(level / 1024 - 40) : 0);
  const { time, observed, expected, low, high, score, estimated } = table;
  for (let row = 0; row < count; ++row) {
    time[row] = start + time[row] * excerpt.bin_seconds * 1000;
    observed[row] = valueOf(observed[row] + expected[row]);
    low[row] = valueOf(low[row] + expected[row]);
    high[row] = valueOf(high[row] + expected[row]);
    expected[row] = valueOf(expected[row]);
    score[row] /= 10;
    estimated[row] /= 100;
  }
  return { ...table, nodes: excerpt.nodes };
}

export function rowsWhere(table, test) {
  const rows = [];
  for (let row = 0; row < table.time.length; ++row) {
    if (test(row)) rows.push(row);
  }
  return rows;
}

export function selectRows(table, test) {
  const rows = rowsWhere(table, test);
  const columns = TABLE_COLUMNS.filter((name) => name in table);
  return { ...table, ...Object.fromEntries(columns.map((name) => [name, rows.map((row) => table[name][row])])) };
}

// A test for the rows of this pair or total.
export function inScope(table, scope) {
  const [origin, destination] = [scope.origin, scope.destination].map((name) => {
    if (name === "*") return -1;
    return table.nodes.includes(name) ? table.nodes.indexOf(name) : NaN;
  });
  return (row) => table.origin[row] === origin && table.destination[row] === destination;
}

// The position of the nearest in an ascending list.
export function nearest(times, time) {
  let [low, high] = [0, times.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle;
    else high = middle;
  }
  return high > low && times[high] - time < time - times[low] ? high : low;
}
