import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { originSchema } from '../../src/agents/cli';
import { fromStored, toStored } from '../../src/agents/terminal/memory';
import { openStore } from '../../src/store/store';
import { root } from '../cli/drover';
import { fixture, versions } from '../released/releases';
import { scratch, writeFiles } from '../support/scratch';
import { agentBench } from './harness';

for (const version of versions())
  describe(`What the agents of ${version} stored`, () => {
    let home, sessions;
    before(async () => {
      home = join(scratch('old'), 'home');
      execFileSync('tar', ['-xzmf', fixture(version, 'home.tar.gz'), '--no-same-owner', '-C', join(home, '..')]);
      const store = await openStore({ home, wasmPath: join(root, 'dist/sql-wasm.wasm'), logger: console });
      sessions = store.sessions('live').filter(({ bookmark }) => bookmark);
      await store.close();
      assert.ok(sessions.length >= 5);
    });

    it('is read as memories, and written back as it was', () => {
      const memories = sessions.map(({ bookmark }) => bookmark.memory);
      assert.deepEqual(JSON.parse(JSON.stringify(memories.map(fromStored).map(toStored))), memories);
      assert.ok(memories.map(fromStored).some(({ verdict, hookAsks }) => verdict.byHook && hookAsks.length === 1));
    });

    it('has origins of which the schema knows every field', () => {
      for (const { id } of sessions) {
        const origin = JSON.parse(readFileSync(join(home, 'sessions', id, 'origin.json'), 'utf8'));
        assert.deepEqual(originSchema.parse(origin), origin);
      }
    });
  });

describe('A session whose stored state is damaged', () => {
  const script = fileURLToPath(new URL('../fixtures/plain-cli.cjs', import.meta.url));
  const profiles = { plain: { command: 'node', args: [script], patterns: { ready: '^plain> $' } } };
  let bench, run, taken;
  beforeEach(async () => {
    bench = await agentBench('plain', { settings: { profiles } });
    run = await bench.start();
    ({ taken } = await run.prompt('one'));
    run.detach();
  });
  afterEach(() => bench.dispose());

  it('is followed afresh from its journal if its memory cannot be read', async () => {
    const { cursor, memory } = run.updates.at(-1).bookmark;
    for (const damaged of [null, 'text', { ...memory, taken: 7 }]) {
      await run.attach({ bookmark: { cursor, memory: damaged } });
      await run.until((reading) => reading.activity === 'idle' && reading.taken === taken);
      assert.match(bench.logged.splice(0).join(), /Could not use the bookmark/);
      run.detach();
    }
    await run.attach();
    assert.equal((await run.prompt('two')).message, 'did two');
  });

  it('is still followed if its origin cannot be read', async () => {
    writeFiles(bench.sessions.folder(run.id), { 'origin.json': '{"opening": 7}' });
    await run.attach();
    assert.match(bench.logged.join(), /Could not use origin\.json/);
    assert.equal((await run.prompt('two')).message, 'did two');
  });
});
