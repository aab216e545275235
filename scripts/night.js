// `npm run night`: ten tasks over the three real CLIs with nobody to answer, in the sandbox and then without it.
// `npm run night -- sandbox` or `-- plain` runs one of the two. Linux only.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { ensureInstalled } from './install.js';

const options = { cwd: fileURLToPath(new URL('..', import.meta.url)), stdio: 'inherit' };

await ensureInstalled({ clis: true });
await (await import('./programs/bubblewrap.js')).linkBubblewrap();
execFileSync(process.execPath, ['scripts/build.js'], options);
execFileSync(process.execPath, ['--import=tsx/esm', 'test/night/main.ts', ...process.argv.slice(2)], options);
