import { execFile } from 'node:child_process';
import { readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { writeNotices } from './notices.js';

const root = join(import.meta.dirname, '..', '..');
const MOST_BYTES = 5_000_000;

const { name, version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** Packs dist as it was last built, and returns the file's path. */
export async function packageExtension(file = join(root, `${name}-${version}.vsix`)) {
  await writeNotices(root);
  const vsce = join(root, 'node_modules', '@vscode', 'vsce', 'vsce');
  const options = ['--no-dependencies', '--allow-missing-repository', '--no-rewrite-relative-links'];
  await promisify(execFile)(process.execPath, [vsce, 'package', ...options, '--out', file], { cwd: root });
  const { size } = statSync(file);
  if (size <= MOST_BYTES) return file;
  rmSync(file);
  throw new Error(`The VSIX has ${size} bytes, over its limit of ${MOST_BYTES}. Look for strays in dist and media.`);
}
