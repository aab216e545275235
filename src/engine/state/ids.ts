import { createHash, randomUUID } from 'node:crypto';

/** No vowels, so that an id spells nothing, and no look-alikes. */
const ALPHABET = 'bcdfghjkmnpqrstvwxz23456789';

/** Short enough to type. A clash, about one in ten million for each thousand stored tasks, is looked for. */
export const TASK_ID_LENGTH = 7;

/** The same parts always give the same id, which is how a later engine finds what an earlier one began. */
export function derivedId(parts: readonly (string | number)[], length = 10): string {
  const bytes = createHash('sha256').update(JSON.stringify(parts)).digest().subarray(0, length);
  return Array.from(bytes, (byte) => ALPHABET.charAt(byte % ALPHABET.length)).join('');
}

export const randomId = (length?: number): string => derivedId([randomUUID()], length);

export const sessionId = (task: string, key: string): string => `${task}-${derivedId([key])}`;
