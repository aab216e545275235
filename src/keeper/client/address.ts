import { randomBytes } from 'node:crypto';
import { lstatSync, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fitsSocketPath, isPrivateFolder } from '../../base/socket-folder';

/** Where a new keeper can listen: in a folder that only this user can enter, and whose path is short enough. */
export function newAddress(home: string): string {
  const name = randomBytes(8).toString('hex');
  const uid = process.getuid?.();
  if (uid === undefined) return String.raw`\\.\pipe\drover-keeper-${name}`;

  const folders = [join(home, 'keepers'), ...[tmpdir(), '/tmp'].map((temp) => join(temp, `drover-keepers-${uid}`))];
  const folder = folders.find((candidate) => fitsSocketPath(join(candidate, name)) && makePrivate(candidate, uid));
  if (folder) return join(folder, name);
  throw new Error(`none of ${folders.join(', ')} is both private to you and short enough for a socket`);
}

function makePrivate(folder: string, uid: number): boolean {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return isPrivateFolder(lstatSync(folder), uid);
}
