// Saves a Drover home with its repository as one file, and opens it again at another place and time.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import initSqlJs from 'sql.js';
import { jsonLines } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { scratch } from '../support/scratch';

const DAY_MS = 86_400_000;
/** The moment at which every archive seems to have been saved. */
const SAVED_AT_MS = Date.UTC(2020, 0, 15, 12);
const SNAPSHOT_MARK = Buffer.from('drover:crc32');
const TRANSCRIPTS = '.claude/projects';

/** Three accounts of Claude Code on one model, since an account is told by the spelling of these variables. */
export const accountsOf = (env) => ({
  usual: env,
  limited: { ...env, ANTHROPIC_BASE_URL: `${env.ANTHROPIC_BASE_URL}/` },
  loggedOut: { ...env, CLAUDE_CONFIG_DIR: `${env.CLAUDE_CONFIG_DIR}/` },
});

/** The stored key of an account, as 0.1.0 derives it. */
function accountKey({ ANTHROPIC_API_KEY: key, CLAUDE_CONFIG_DIR: folder, ANTHROPIC_BASE_URL: url }) {
  const values = [key, '', folder, '', url, '', ''];
  return `claude:${createHash('sha256').update(values.join('\0')).digest('hex').slice(0, 8)}`;
}

/** Claude Code names a transcript's folder after the folder that it works in. */
const dashed = (path) => path.replace(/[^a-z\d]/gi, '-');
const localDay = (atMs) => new Date(atMs).toLocaleDateString('sv');

/** Pairs of a text on this machine and what stands for it in an archive. */
function standIns({ home, repo, env }, atMs) {
  const paths = Object.entries({ home, repo, user: env.HOME }).map(([name, path]) => [path, `/fixture/${name}`]);
  return [
    [env.PATH, '/fixture/path'],
    [env.PATH.split(':')[0], '/fixture/clis'],
    [process.execPath, '/fixture/node'],
    [env.ANTHROPIC_BASE_URL, 'http://fixture.invalid'],
    [`spent:${localDay(atMs)}`, 'spent:today'],
    ...Object.entries(accountsOf(env)).map(([name, each]) => [accountKey(each), `claude:${name}`]),
    ...paths,
    ...paths.map((pair) => pair.map(dashed)),
  ];
}

/** Replaces each pair's first text by its second, and moves the times around `fromMs` to lie around `toMs`. */
function mover(pairs, fromMs, toMs) {
  const moved = (atMs) => (Math.abs(atMs - fromMs) < 400 * DAY_MS ? atMs - fromMs + toMs : atMs);
  return (text) =>
    pairs
      .reduce((result, [from, to]) => result.replaceAll(from, to), text)
      // A landing's order is a time too, but the id of its check derives from it.
      .replace(/(?<![\w.-]|"order\\?":)\d{13}(?![\w-])/g, (atMs) => String(moved(Number(atMs))))
      .replace(/\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z/g, (at) => new Date(moved(Date.parse(at))).toISOString());
}

const movedJournal = (text, move) =>
  text.replace(/^[\da-f]{8} (.*)$/gm, (_, json) => `${crc32(move(json)).toString(16).padStart(8, '0')} ${move(json)}`);

async function movedSnapshot(file, move) {
  const database = new (await initSqlJs()).Database(file.subarray(0, -SNAPSHOT_MARK.length - 4));
  const column = (sql) => database.exec(sql)[0].values.flat();
  database.create_function('moved', (cell) =>
    typeof cell === 'number' ? Number(move(String(cell))) : cell && move(cell),
  );
  for (const table of column(`SELECT name FROM sqlite_schema WHERE type = 'table'`)) {
    const names = column(`SELECT name FROM pragma_table_info('${table}')`);
    database.run(`UPDATE ${table} SET ${names.map((name) => `${name} = moved(${name})`).join(', ')}`);
  }
  // Free pages would still hold the old paths.
  database.run('VACUUM');
  const bytes = database.export();
  const sum = Buffer.alloc(4);
  sum.writeUInt32BE(crc32(bytes));
  return Buffer.concat([bytes, SNAPSHOT_MARK, sum]);
}

async function moveContents(folder, move) {
  for (const name of readdirSync(folder, { recursive: true }).sort().reverse()) {
    const path = join(folder, name);
    if (statSync(path).isFile()) {
      const file = readFileSync(path);
      if (/store\/[^/]*\.db/.test(name)) writeFileSync(path, await movedSnapshot(file, move));
      else if (/store\/journal\./.test(name))
        writeFileSync(path, movedJournal(file.toString().replace(/\0+$/, ''), move));
      else if (!/\.git\/(objects\/|(.*\/)?index$)/.test(name)) writeFileSync(path, move(file.toString()));
    }
    renameSync(path, join(dirname(path), move(basename(path))));
  }
}

/** Keeps the conversation, and drops the CLI's own prompts and its notes on the machine, which it makes again. */
function trimTranscript(path) {
  const parents = new Map();
  const kept = [];
  for (const record of jsonLines(readFileSync(path, 'utf8'))) {
    if (parents.has(record.parentUuid)) record.parentUuid = parents.get(record.parentUuid);
    if (['user', 'assistant', 'system', 'cost-state'].includes(record.type)) kept.push(`${JSON.stringify(record)}\n`);
    else if (record.uuid) parents.set(record.uuid, record.parentUuid);
  }
  writeFileSync(path, kept.join(''));
}

/** Writes the archive of a home in which nothing runs any more. `notes` is any JSON to move along with it. */
export async function saveHome(archive, { home, repo, env }, notes) {
  const folder = scratch('archive');
  // The runtime is a copy of the release's bundles, and the rest is sockets, logs and samples.
  const isLeftOut = (path) => /\/(runtime|run|keepers|hooks|drover\.log|writer\.[\w-]+)$/.test(path);
  const copy = (from, to) => cpSync(from, join(folder, to), { recursive: true, filter: (path) => !isLeftOut(path) });
  copy(home, 'home');
  copy(repo, 'repo');
  copy(join(env.HOME, TRANSCRIPTS), 'transcripts');
  for (const name of readdirSync(join(folder, 'transcripts'), { recursive: true }))
    if (name.endsWith('.jsonl')) trimTranscript(join(folder, 'transcripts', name));
  const nowMs = Date.now();
  const move = mover(standIns({ home, repo, env }, nowMs), nowMs, SAVED_AT_MS);
  await moveContents(folder, move);
  execFileSync('tar', ['-czf', archive, '--owner=0', '--group=0', '--numeric-owner', '--mtime=@0', '-C', folder, '.']);
  return JSON.parse(move(JSON.stringify(notes)));
}

/** Opens an archive in scratch folders, as if it had been saved a moment ago with its agents talking to `model`. */
export async function openHome(archive, model, notes) {
  const folder = scratch('old');
  execFileSync('tar', ['-xzmf', archive, '--no-same-owner', '-C', folder]);
  const [home, repo] = [join(folder, 'home'), join(folder, 'repo')];
  const env = { ...cliEnvironment(model, { trust: [repo] }), DROVER_HOME: home };
  const nowMs = Date.now();
  const pairs = standIns({ home, repo, env }, nowMs).map((pair) => pair.toReversed());
  const move = mover(pairs, SAVED_AT_MS, nowMs);
  await moveContents(folder, move);
  renameSync(join(folder, 'transcripts'), join(env.HOME, TRANSCRIPTS));
  return { home, repo, env, notes: JSON.parse(move(JSON.stringify(notes))) };
}
