// `npm run chaos`: the chaos test at full length, on Linux with sandboxed tasks too.
// `npm run chaos -- --kills 200 --seed 7` chooses its length and seed. `--executors`, as root, has the faults hit
// tasks on an SSH host and in pods instead.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { ensureInstalled } from './install.js';

const { values } = parseArgs({
  options: {
    kills: { type: 'string', default: '1000' },
    seed: { type: 'string', default: String(randomInt(1e6)) },
    executors: { type: 'boolean' },
  },
});
if (!/^[1-9]\d*$/.test(values.kills)) {
  console.error(`--kills needs a whole number above 0, not "${values.kills}".`);
  process.exit(2);
}

await ensureInstalled({ clis: true });
await (await import('./programs/bubblewrap.js')).linkBubblewrap();
console.log(`${values.kills} kills with seed ${values.seed}. A thousand take several minutes.`);
const file = process.platform === 'linux' ? 'test/systems/sandbox-chaos.test.ts' : 'test/crash/chaos.test.ts';
const chosen = values.executors ? ['test/systems/executors-kubernetes.test.ts', '--grep', 'faults$'] : [file];
const { status } = spawnSync(process.execPath, ['node_modules/mocha/bin/mocha.js', ...chosen], {
  cwd: fileURLToPath(new URL('..', import.meta.url)),
  env: { ...process.env, DROVER_CHAOS_KILLS: values.kills, DROVER_CHAOS_SEED: values.seed },
  stdio: 'inherit',
});
process.exitCode = status ?? 1;
