// `npm start` opens a sample repository, where the real Claude Code works with a scripted model and needs no account.
// `npm start -- FOLDER` opens your own folder with your own agents. Both use a throwaway profile of a real editor.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { ensureInstalled } from './install.js';

const [given, ...extra] = process.argv.slice(2);
// npm runs a script in the project's folder, and tells it where the user was.
const folder = given && resolve(process.env.INIT_CWD ?? '.', given);
if (extra.length > 0 || (folder && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())) {
  console.error(
    `${extra.length > 0 ? 'Give at most one folder' : `${folder} is not a folder`}. Usage: npm start [-- FOLDER]`,
  );
  process.exit(2);
}

try {
  await ensureInstalled({ clis: !folder });
  // Only now is there anything in node_modules to import.
  const { tryDrover } = await import('./editor/try-drover.js');
  await tryDrover(folder);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
