import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { turn } from '../../test/support/model';

/** Slow enough to watch. */
const THINKING_MS = 1200;

const notes = readFileSync(new URL('sample/src/notes.js', import.meta.url), 'utf8');
const read = (path) => ({ tool: { name: 'Read', input: { file_path: path } } });

const csv = (separator) => `const quoted = (value) => \`"\${String(value).replaceAll('"', '""')}"\`;

export function toCsv(notes) {
  const rows = [['id', 'text'], ...notes.map(({ id, text }) => [id, text])];
  return rows.map((row) => row.map(quoted).join('${separator}')).join('\\n');
}
`;

const tags = `export const tagsOf = ({ text }) => text.match(/(?<=#)\\w+/g) ?? [];

export const tagged = (notes, tag) => notes.filter((note) => tagsOf(note).includes(tag));
`;

const plan = `# Tags for notes

1. A tag is a word in a note that starts with \`#\`, so stored notes need no migration.
2. Add \`src/tags.js\` with \`tagsOf(note)\` and \`tagged(notes, tag)\`.
3. Leave \`src/notes.js\` as it is.
`;

const caseTest = `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { add, search } from '../src/notes.js';

test('ignores case', () => {
  assert.equal(search(add([], 'mend the gate'), 'Gate').length, 1);
});
`;

const removal = `export const without = (notes, id) => notes.filter((note) => note.id !== id);
`;

const verdict = {
  summary: 'It does what was asked. (Scripted review.)',
  findings: [
    {
      file: 'src/delete.js',
      line: 1,
      severity: 'minor',
      text: '`add` numbers a note by the length of the list, so after a deletion two notes can share an id.',
    },
  ],
};

const wordCounts = [
  `export const wordsIn = (notes) => notes.flatMap(({ text }) => text.match(/\\S+/g) ?? []).length;
`,
  `export function wordsIn(notes) {
  let words = 0;
  for (const { text } of notes) words += text.split(' ').filter(Boolean).length;
  return words;
}
`,
];
let candidates = 0;

const separatorIn = ({ results }) => (/"Semicolon"/.test(results[1]) ? 'semicolon' : 'comma');

/** By a phrase of each prompt. The reviewer's comes first, since it quotes the task's own. */
const turns = {
  'Review a change that another agent has made': turn(JSON.stringify(verdict)),
  'exports the notes as CSV': turn(
    { text: 'I will look at how notes are stored.', ...read('src/notes.js') },
    {
      ask: [{ question: 'Which separator should the export of src/notes.js:2 use?', options: ['Comma', 'Semicolon'] }],
    },
    (request) => ({ write: { path: 'src/csv.js', content: csv(separatorIn(request) === 'comma' ? ',' : ';') } }),
    (request) => `Added \`toCsv\` in src/csv.js, with a ${separatorIn(request)} between fields. (Scripted reply.)`,
  ),
  'Let notes have tags': turn(
    read('src/notes.js'),
    { plan },
    ({ results }) =>
      /approved/i.test(results[1])
        ? { write: { path: 'src/tags.js', content: tags } }
        : 'I have no other plan, so I changed nothing. (Scripted reply.)',
    'Added `tagsOf` and `tagged` in src/tags.js, as planned. (Scripted reply.)',
  ),
  'misses "gate"': turn(
    read('src/notes.js'),
    {
      text: 'The comparison is exact. I will lower both sides.',
      write: {
        path: 'src/notes.js',
        content: notes.replace('text.includes(word)', 'text.toLowerCase().includes(word.toLowerCase())'),
      },
    },
    { write: { path: 'test/case.js', content: caseTest } },
    { shell: 'node --test' },
    '`search` in src/notes.js:6 now ignores case, and test/case.js covers it. (Scripted reply.)',
  ),
  'a way to delete a note': turn(
    { write: { path: 'src/delete.js', content: removal } },
    'Added `without` in src/delete.js. (Scripted reply.)',
  ),
  'counts the words': turn(
    () => ({ write: { path: 'src/words.js', content: wordCounts[candidates++ % wordCounts.length] } }),
    'Added `wordsIn` in src/words.js. (Scripted reply.)',
  ),
};

const anythingElse = ({ prompt, results }) =>
  results.length === 0
    ? { write: { path: `asked/${Date.now()}.md`, content: `${prompt}\n` } }
    : 'This model is scripted, so it only wrote down what you asked. For real work, run `npm start -- FOLDER`.';

/** Elaborate Task and Validate Task each ask once, for JSON. Pre-flight asks only to see that there is an answer. */
function advice({ prompt }) {
  if (prompt.includes('List what is unclear'))
    return { json: { unclear: ['It does not say what should happen when there are no notes. (Scripted reply.)'] } };
  const [, quoted] = /^Request: (".*")$/m.exec(prompt) ?? [];
  if (!quoted) return 'OK';
  const line = JSON.parse(quoted);
  const task = `${line}\n\nThe notes are kept by src/notes.js. Add a test under test/. It is done when the tests pass.`;
  return { json: { title: line.slice(0, 60), prompt: task, check: 'node --test' } };
}

export async function script(request) {
  const given = request.kind === 'once' && advice(request);
  if (given) return given;
  if (request.kind !== 'turn') return { error: { status: 400, message: 'The scripted model cannot do this.' } };
  await sleep(THINKING_MS);
  const [, reply = anythingElse] = Object.entries(turns).find(([phrase]) => request.prompt.includes(phrase)) ?? [];
  const said = reply(request);
  const usage = { input: 14_000 + 2500 * request.results.length, output: 300 };
  return { usage, ...(typeof said === 'string' ? { text: said } : said) };
}
