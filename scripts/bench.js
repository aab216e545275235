// `npm run bench`: every benchmark, or with arguments those named: `npm run bench -- turns flood`. Linux only.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { ensureInstalled } from './install.js';

const options = { cwd: fileURLToPath(new URL('..', import.meta.url)), stdio: 'inherit' };

await ensureInstalled({ clis: true });
await (await import('./programs/bubblewrap.js')).linkBubblewrap();
execFileSync(process.execPath, ['scripts/build.js'], options);
execFileSync(process.execPath, ['--import=tsx/esm', 'test/bench/main.ts', ...process.argv.slice(2)], options);
