import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../support/scratch';
import { runInExtensionHost } from '../support/workbench';

const root = join(import.meta.dirname, '../..');

/** Runs a suite in a real extension host, in which Drover is not yet active, and returns the figures that it wrote. */
export async function figuresFrom(suite, { env, ...options }) {
  const extension = scratch('extension');
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  writeFileSync(join(extension, 'package.json'), JSON.stringify({ ...manifest, activationEvents: [] }));
  for (const folder of ['dist', 'media']) cpSync(join(root, folder), join(extension, folder), { recursive: true });

  const FIGURES = join(scratch(), 'figures.json');
  const { log } = console;
  // The runner lists the suite's tests, which would break up the table.
  console.log = () => undefined;
  await runInExtensionHost(join(import.meta.dirname, suite), {
    ...options,
    extension,
    env: { ...env, FIGURES },
  }).finally(() => (console.log = log));
  return JSON.parse(readFileSync(FIGURES, 'utf8'));
}
