import { createHash } from 'node:crypto';

/** The same seed and name give the same choices. When each takes effect is up to the machine. */
export function randomSource(seed, name) {
  let drawn = 0;
  const below = (limit) => createHash('sha256').update(`${seed}/${name}/${drawn++}`).digest().readUInt32BE() % limit;
  return { below, pick: (items) => items[below(Math.max(1, items.length))] };
}
