// The sample project. Each edit writes a word that no other does, such as `hand12`, so any content can be traced.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** So many lines that git merges changes to the two halves of a file, and keeps their conflicts apart. */
const DIVIDER = 'one\ntwo\nthree\nfour\nfive\n';
const MARKER = /^(<{7}|>{7}) .*/gm;

/** These are always there, and have two halves. The others come and go, and hold one word. */
const LASTING = ['a.txt', 'b.txt', 'c.txt'];
const PASSING = ['x.txt', 'y.txt'];

export const FIRST_FILES = {
  '.gitignore': '*.log\n',
  ...Object.fromEntries(LASTING.map((path) => [path, `start\n${DIVIDER}start\n`])),
};

export type Files = Record<string, string>;

/** Nothing, if the folder has gone. */
export function filesIn(folder, { ignored = false } = {}): Files | undefined {
  if (!existsSync(folder)) return undefined;
  const paths = readdirSync(folder).filter((path) => path !== '.git' && (ignored || !path.endsWith('.log')));
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path), 'utf8')]));
}

/** Equal for equal files. */
export const keyOf = (files: Files = {}) => JSON.stringify(Object.entries(files).sort());

export const hasMarkers = (text) => text.search(MARKER) >= 0;

export const markersIn = (files: Files) =>
  Object.entries(files).flatMap(([path, text]) => (text.match(MARKER) ?? []).map((line) => `${path}: ${line}`));

/** The words between conflict markers are left out: they are on show, for someone to choose from. */
export const wordsIn = (files: Files) =>
  Object.values(files)
    .flatMap((text) => text.split(DIVIDER))
    .flatMap((half) => (hasMarkers(half) ? [] : (half.match(/[a-z]+\d+/g) ?? [])));

/** Makes edits, and says what each was. `who` starts the word that it writes. */
export function editor(random) {
  let written = 0;
  const word = (who) => `${who}${++written}`;

  function write(folder, path, text, half = random.below(2)) {
    const file = join(folder, path);
    const halves = LASTING.includes(path) ? readFileSync(file, 'utf8').split(DIVIDER).with(half, text) : [text];
    writeFileSync(file, halves.join(DIVIDER));
  }

  return {
    /** Changes, adds or deletes a file. */
    change(folder, who) {
      const path = random.pick([...LASTING, ...LASTING, ...PASSING]);
      if (PASSING.includes(path) && existsSync(join(folder, path)) && random.below(2)) {
        rmSync(join(folder, path));
        return `deletes ${path}`;
      }
      const text = word(who);
      write(folder, path, `${text}\n`);
      return `writes ${text} in ${path}`;
    },
    ignored(folder) {
      write(folder, 'notes.log', `${word('note')}\n`);
      return 'writes notes.log';
    },
    markers(folder) {
      const [path, label] = [random.pick(LASTING), word('hand')];
      write(folder, path, `<<<<<<< ${label}\nthis\n=======\nthat\n>>>>>>> ${label}\n`);
      return `writes markers in ${path}`;
    },
    /** Writes anew each half of a file that `isBroken`. */
    mend(folder, who, isBroken) {
      for (const [path, text] of Object.entries(filesIn(folder)))
        for (const [half, part] of text.split(DIVIDER).entries())
          if (isBroken(part)) write(folder, path, `${word(who)}\n`, half);
      return 'mends its files';
    },
  };
}
