// Numbers and verdicts, as words.

const defined = (format) => (value, ...rest) => (value == null ? "–" : format(value, ...rest));
const fixed = defined((value, digits = 3) => value.toFixed(digits));
const hValue = (value) => fixed(value, 2);
const halfToEven = (value) => (value % 2 === 0.5 ? value - 0.5 : Math.round(value));
// A tie is rounded as in Python, which wrote some of the sentences: 62.5% is 62%.
const percent = defined((value, digits = 1) => {
  const [share, scale] = [100 * value, 10 ** digits];
  return `${(Number.isInteger(4 * share) ? halfToEven(share * scale) / scale : share).toFixed(digits)}%`;
});
const whole = (value) => percent(value, 0);
const count = defined((value) => value.toLocaleString("en"));
const points = defined((value) => {
  const size = Math.abs(100 * value).toFixed(1);
  return (Number(size) ? (value < 0 ? "−" : "+") : "") + size;
});
const span = (ends, format) => (ends?.[0] == null ? "–" : `${format(ends[0])} to ${format(ends[1])}`);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, "")}…` : text);
// Models' names often differ only at their ends, and a question or an answer often comes last.
const cutMiddle = (text, most) => (text.length > most ? cut(text, most / 3) + [...text].slice(-Math.floor((2 * most) / 3)).join("") : text);
const letter = (choice) => (choice < 26 ? String.fromCharCode(65 + choice) : String(choice + 1));
const pValue = defined((value) => (value < 0.001 ? "<0.001" : value.toFixed(3)));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const distinct = (values) => [...new Set(values)];
const sorted = (values, key) => [...values].sort((one, other) => key(one) - key(other));
const byName = new Intl.Collator("en", { numeric: true }).compare;
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// Colour never stands alone: each mark has a sign and a word.
const SIGNS = {
  even: "●", uneven: "■", inconclusive: "○", weak: "▼", right: "✓", wrong: "✗",
  regressed: "▼", improved: "▲", lost: "✗", gained: "✓", ok: "●",
};
const mark = (kind, words = kind) => (kind in SIGNS ? el(`span.mark.${kind}`, `${SIGNS[kind]} ${words}`) : words);

const ROLES = { main: "Subdomains", groups: "The data's groups", reference: "The run's frozen subdomains" };
const VERDICTS = {
  uneven: "some areas are clearly weaker",
  even: "no weak area was found",
  inconclusive: "the items cannot tell",
};
