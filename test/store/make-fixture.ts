// Stores a few tasks through the real command, engine and Claude Code, as the fixture of the current format.
// Run it once for each new migration: `npx tsx test/store/make-fixture.ts`.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { migrations } from '../../src/store/migrations';
import { asking, dismissUsers, root, shell, user } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { startModel, turn } from '../support/model';
import { repository } from '../support/scratch';

const model = await startModel(turn({ write: { path: 'a.txt', content: 'a\n' } }, 'Wrote a.txt.'));
const repo = repository();
const { start, ok, run, json, file, home } = user({ repo, env: cliEnvironment(model, { trust: [repo] }) });
try {
  await ok('config', 'set', 'concurrency', '3');
  await run({
    tasks: [
      { title: 'Reviewed', prompt: 'Write a.txt', check: 'test -e a.txt' },
      shell('Landed', 'touch b.txt', { land: 'auto', check: 'true' }),
      shell('Failed', 'exit 1', { id: 'failed', retry: { attempts: 2, delay: '1s' } }),
      shell('Blocked', 'true', { after: 'failed' }),
    ],
  });
  // This is long enough to bring a snapshot, so what follows it is in the journal alone.
  await start(['add', '-', '--draft', '--title', 'Long'], { input: 'A long prompt.\n'.repeat(10_000) }).ended;
  const waiting = start(['run', file(shell('Waiting', asking('Which colour?', ['Red', 'Blue'])))]);
  await waiting.prints(/needs you/);
  waiting.kill('SIGINT');
  await waiting.ended;

  const folder = join(root, `test/fixtures/store/v${migrations.length}`);
  const tasks = (await json('list')).map(({ id, title, state, attempts, branch }) => ({
    id,
    title,
    state,
    attempts,
    branch,
  }));
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(home, 'store'), join(folder, 'store'), {
    recursive: true,
    filter: (path) => !/writer\.|previous/.test(path),
  });
  for (const name of readdirSync(join(folder, 'store')).filter((name) => name.startsWith('journal.'))) {
    const journal = readFileSync(join(folder, 'store', name));
    writeFileSync(join(folder, 'store', name), journal.subarray(0, journal.lastIndexOf('\n') + 1));
  }
  writeFileSync(join(folder, 'tasks.json'), `${JSON.stringify(tasks, undefined, 2)}\n`);
} finally {
  await dismissUsers();
  await model.close();
}
