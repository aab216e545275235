import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { recordings } from '../agents/scoring';
import { scratch } from '../support/scratch';

/** The output events of an asciicast, as `[seconds, text]`. */
export const outputEvents = (cast: string) =>
  cast
    .split('\n')
    .filter((line) => line.startsWith('['))
    .map((line) => JSON.parse(line))
    .flatMap(([seconds, kind, text]) => (kind === 'o' ? [[seconds, text]] : []));

export const recording = (name) => outputEvents(gunzipSync(readFileSync(join(recordings, name))).toString());

/** A file of about this many megabytes: the output of every recording, over and over. */
export function outputFile(megabytes) {
  const names = readdirSync(recordings).filter((name) => name.endsWith('.cast.gz'));
  const chunks = names.flatMap(recording).map(([, text]) => Buffer.from(text));
  const parts = [];
  for (let bytes = 0; bytes < megabytes * 1e6; bytes += parts.at(-1).length)
    parts.push(chunks[parts.length % chunks.length]);
  const file = join(scratch('output'), 'recorded');
  writeFileSync(file, Buffer.concat(parts));
  return file;
}

/** Prints a file to a terminal as it is. The recordings ask the terminal things, and its replies must not be echoed. */
export const print = (file) => `stty raw -echo; cat ${file}`;
