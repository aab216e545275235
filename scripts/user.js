// `npm run user`: the test of what a user does, at full length. `npm run user -- --steps 200 --seed 7` chooses its
// length and its first seed.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { ensureInstalled } from './install.js';

const { values } = parseArgs({
  options: {
    steps: { type: 'string', default: '5000' },
    seed: { type: 'string', default: String(randomInt(1, 1e6)) },
  },
});
for (const [flag, value] of Object.entries(values)) {
  if (/^[1-9]\d*$/.test(value)) continue;
  console.error(`--${flag} needs a whole number above 0, not "${value}".`);
  process.exit(2);
}

await ensureInstalled();
console.log(`${values.steps} steps, from seed ${values.seed}. A thousand take a few minutes.`);
const { status } = spawnSync(process.execPath, ['node_modules/mocha/bin/mocha.js', 'test/user/user.slow.test.ts'], {
  cwd: fileURLToPath(new URL('..', import.meta.url)),
  env: { ...process.env, DROVER_USER_STEPS: values.steps, DROVER_USER_SEED: values.seed },
  stdio: 'inherit',
});
process.exitCode = status ?? 1;
