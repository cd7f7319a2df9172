// node tests/bench/plot.mjs RESULTS.json... > docs/images/performance.svg: draws the main ratios.
import { readFileSync } from 'node:fs';

const results = Object.assign(
  {},
  ...process.argv.slice(2).map((path) => JSON.parse(readFileSync(path, 'utf8'))),
);

/** Each row is a time, unless it is marked as a rate. */
const ROWS = [
  ['A long-term key', 'libmceliece', results.libmceliece.longTermKey],
  ["A new stream's first reply", 'post-quantum TLS', results.streamFirstReply],
  ['Decapsulation', 'libmceliece', results.libmceliece.decap],
  ['A small fetch', 'post-quantum HTTPS', results.smallFetch],
  ['A byte of a stream', 'TLS with ChaCha20', results.stream.sameCipher, 'rate'],
  ['A byte of a stream', 'TLS with AES-GCM', results.stream.rate, 'rate'],
  ['A byte of a stream on WASM', 'bare libsodium.js', results.streamWasm, 'rate'],
  ["The server's CPU, 10 clients", "libsodium's boxes alone", results.serverCpu[10]],
  ["The server's CPU, 100 clients", "libsodium's boxes alone", results.serverCpu[100]],
  ["The server's CPU, no offload", "libsodium's boxes alone", results.serverCpu.plain],
  ['Click to key in a page', 'echoing the bytes', results.clickToKey.blank],
  [
    'A first contact at 117 ms',
    'post-quantum TLS',
    { ratio: results.wan.ours / results.tls13.ours },
  ],
]
  .map(([name, peer, { ratio }, isRate]) => ({ name, peer, cost: isRate ? 1 / ratio : ratio }))
  .sort((a, b) => a.cost - b.cost);

const [WIDTH, TOP, ROW, EVEN, DOUBLING] = [800, 44, 26, 530, 115];
const bottom = TOP + ROW * ROWS.length;
const xOf = (cost) => Math.round(EVEN + DOUBLING * Math.log2(cost));
const text = (x, y, anchor, words) =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${words}</text>`;

const tick = (cost) => [
  `<path d="M${xOf(cost)} ${TOP}V${bottom}" stroke="${cost === 1 ? '#222' : '#ddd'}"/>`,
  text(xOf(cost), bottom + 18, 'middle', `${cost}×`),
];

function bar({ name, peer, cost }, i) {
  const [x, y, wins] = [xOf(cost), TOP + ROW * i + ROW / 2, cost < 1];
  return [
    text(16, y + 4, 'start', `${name} <tspan fill="#666">against ${peer}</tspan>`),
    `<path d="M${EVEN} ${y}H${x}" stroke="${wins ? '#1769aa' : '#c2570c'}" stroke-width="14"/>`,
    text(x + (wins ? -6 : 6), y + 4, wins ? 'end' : 'start', cost.toFixed(2)),
  ];
}

const lines = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 32}" font-family="sans-serif" font-size="13" fill="#222">`,
  '<rect width="100%" height="100%" fill="#fff"/>',
  text(
    16,
    26,
    'start',
    '<tspan font-weight="bold">Our time over the baseline\'s.</tspan> Left of the line is faster.',
  ),
  ...[0.5, 1, 2, 4].flatMap(tick),
  ...ROWS.flatMap(bar),
  '</svg>',
];
console.log(lines.join('\n'));
