import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { keepAwake, sleepInhibitor } from '../../src/system/system';
import { scratch } from '../support/scratch';
import { until } from '../support/until';

/** Stands in for the system's tool, which would act on this machine. Like that tool, it runs the command after it. */
function inhibitor() {
  const lock = join(scratch(), 'held');
  const command = ['sh', '-c', 'touch "$0"; "$1"; rm "$0"', lock, sleepInhibitor('linux').at(-1)];
  return { command, held: () => existsSync(lock) };
}

describe('keeping the machine awake', () => {
  let warnings;
  const logger = { warn: (message) => warnings.push(message) };
  beforeEach(() => (warnings = []));

  it('holds until it is released', async () => {
    const { command, held } = inhibitor();
    const hold = new AbortController();
    keepAwake(command, logger, hold.signal);
    await until('the hold', held);
    hold.abort();
    await until('the release', () => !held());
    assert.deepEqual(warnings, []);
  });

  it('lets go when the process that asked is killed', async () => {
    const { command, held } = inhibitor();
    const program = `const { keepAwake } = await import(${JSON.stringify(new URL('../../src/system/system.ts', import.meta.url))});
      keepAwake(${JSON.stringify(command)}, console, new AbortController().signal);`;
    const host = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', program], { stdio: 'ignore' });
    await until('the hold', held).finally(() => host.kill('SIGKILL'));
    await until('the release', () => !held());
  });

  it('says that the machine may sleep when the tool is missing', async () => {
    keepAwake([join(scratch(), 'absent')], logger, new AbortController().signal);
    assert.match(await until('a warning', () => warnings[0]), /^The machine may sleep.*ENOENT/);
  });

  it('passes on the cause when the tool refuses', async () => {
    keepAwake(['sh', '-c', 'echo Access denied >&2; exit 1'], logger, new AbortController().signal);
    assert.match(await until('a warning', () => warnings[0]), /Access denied$/);
  });
});
