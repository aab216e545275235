// On Windows the editor's updater waits for every process named like its program, and then ends those with its path.
// So keepers and the background server run on a copy of that program, under another name.
import { existsSync } from 'node:fs';
import { cp, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { runProgram } from '../../processes/run-program';

export const EDITOR_COPY = 'drover-keeper.exe';
/** What Electron loads even when it runs as Node. */
const COMPANIONS = ['icudtl.dat', 'snapshot_blob.bin', 'v8_context_snapshot.bin', 'ffmpeg.dll'];
/** A virus scanner reads a new program whole before it lets it start. */
const TRIAL_MS = 60_000;

/** The process that starts keepers. */
export interface Host extends Pick<NodeJS.Process, 'platform' | 'arch' | 'execPath'> {
  readonly versions: Readonly<Record<string, string | undefined>>;
}

export const needsCopy = ({ platform, versions }: Host): boolean =>
  platform === 'win32' && versions.electron !== undefined;

/** Leaves no copy if that cannot run, as where a company's policy forbids programs in the user's folders. */
export async function copyEditor(program: string, folder: string): Promise<void> {
  const installed = dirname(program);
  const command = join(folder, EDITOR_COPY);
  await cp(program, command);
  // Newer versions of VS Code keep the companions in a folder that is named for the version.
  for (const inner of ['.', ...(await readdir(installed))]) {
    for (const name of COMPANIONS.map((each) => join(inner, each))) {
      if (existsSync(join(installed, name))) await cp(join(installed, name), join(folder, name));
    }
  }
  const trial = { command, args: ['-p', '6 * 7'], cwd: installed, env: { ELECTRON_RUN_AS_NODE: '1' } };
  const output = await runProgram({ ...trial, timeoutMs: TRIAL_MS }).catch(() => undefined);
  if (output?.stdout.trim() !== '42') await rm(command, { maxRetries: 5 });
}
