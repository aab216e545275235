import { randomUUID } from 'node:crypto';
import { readFile, realpath, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { coalesce } from '../../../base/lanes';
import { parseJson } from '../../../base/text';
import { filesIn } from '../confined-files';
import type { Login } from '../plan';

/** A refresh can make the old token worthless at once, to the user's own sessions too. */
const LOOK_MS = 1000;
const MAX_LOGIN_BYTES = 100_000;

/** Keeps each copy and its original the same, whichever is refreshed. Gives a function that does so once more. */
export async function shareLogins(logins: readonly Login[]): Promise<() => Promise<void>> {
  const sharers = logins.map(sharerOf);
  const share = coalesce(async () => {
    await Promise.allSettled(sharers.map((each) => each()));
  });
  await share();
  if (logins.length > 0) setInterval(() => void share(), LOOK_MS);
  return share;
}

function sharerOf({ original, copy }: Login): () => Promise<void> {
  const files = filesIn(dirname(copy));
  let agreed: string | undefined;
  return async () => {
    const users = await readFile(original, 'utf8');
    if (users !== agreed) {
      await files.write(copy, users);
      agreed = users;
    } else if ((await files.stat(copy)).size <= MAX_LOGIN_BYTES) {
      const tasks = String(await files.read(copy));
      if (tasks === agreed || !isRefreshOf(parseJson(agreed), parseJson(tasks))) return;
      const path = await realpath(original);
      const draft = `${path}.${randomUUID()}`;
      await writeFile(draft, tasks, { mode: 0o600 });
      await rename(draft, path);
      agreed = tasks;
    }
  };
}

const keysOf = (value: unknown) => (typeof value === 'object' && value ? Object.keys(value).sort().join() : undefined);

/** A refresh changes values. Other fields could make it another kind of login, such as one that names a program to run. */
const isRefreshOf = (before: unknown, after: unknown): boolean =>
  keysOf(before) !== undefined && keysOf(before) === keysOf(after);
