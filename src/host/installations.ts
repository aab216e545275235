// Several versions of Drover can share one home. The newest that has run leaves its address, so that an older one that
// serves in the background can hand over to it.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as z from 'zod';
import { VERSION } from '../api/protocol';
import { parseJson } from '../base/text';
import { compareVersions } from '../base/versions';
import { JITLESS } from '../core/stored';
import { replaceFile } from '../processes/replace-file';

const RECORD = 'installed.json';
const VERSION_WAIT_MS = 30_000;

/** An editor's own Node runs the command too, given `ELECTRON_RUN_AS_NODE`. */
const installationSchema = z.object({ version: z.string(), node: z.string(), dist: z.string() });
export type Installation = z.output<typeof installationSchema>;

export const thisInstallation = (dist: string): Installation => ({ version: VERSION, node: process.execPath, dist });

export const commandOf = ({ dist }: Installation): string => join(dist, 'drover.cjs');

const jsonIn = (path: string): Promise<unknown> => readFile(path, 'utf8').then(parseJson, () => undefined);

async function recorded(home: string): Promise<Installation | undefined> {
  const found = installationSchema.safeParse(await jsonIn(join(home, RECORD)), JITLESS).data;
  return found && existsSync(commandOf(found)) && existsSync(found.node) ? found : undefined;
}

export async function recordInstallation(home: string, dist: string): Promise<void> {
  const other = await recorded(home);
  if (other && compareVersions(other.version, VERSION) >= 0) return;
  // On a full disk the next start writes it.
  await replaceFile(join(home, RECORD), JSON.stringify(thisInstallation(dist))).catch(() => null);
}

/** The installations that claim to be newer than this process. npm updates one in place, and that need not have run. */
export async function newerInstallations(home: string, dist: string): Promise<Installation[]> {
  const inPlace = installationSchema.pick({ version: true }).safeParse(await jsonIn(join(dist, '..', 'package.json')));
  return [await recorded(home), { ...thisInstallation(dist), ...inPlace.data }]
    .filter((each): each is Installation => each !== undefined && compareVersions(each.version, VERSION) > 0)
    .sort((one, other) => compareVersions(other.version, one.version));
}

/** One that is half installed must not be handed the queue. */
export async function startsAsClaimed(installation: Installation): Promise<boolean> {
  const options = { env: { ...process.env, ELECTRON_RUN_AS_NODE: '1' }, timeout: VERSION_WAIT_MS, windowsHide: true };
  return promisify(execFile)(installation.node, [commandOf(installation), '--version'], options).then(
    ({ stdout }) => stdout.trim() === installation.version,
    () => false,
  );
}
