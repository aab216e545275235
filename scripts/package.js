// Builds, and writes drover-VERSION.vsix.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { ensureInstalled } from './install.js';

await ensureInstalled();
// Only now is there anything in node_modules to import.
const { packageExtension } = await import('./package/vsix.js');
execFileSync(process.execPath, [join(import.meta.dirname, 'build.js')], { stdio: 'inherit' });
const file = await packageExtension();
console.log(`Wrote ${relative('.', file)} (${(statSync(file).size / 1e6).toFixed(1)} MB).`);
