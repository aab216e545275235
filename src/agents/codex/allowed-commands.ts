// Codex's sandbox refuses every socket, so a check that listens on a port has to run outside it, as Drover's own run does.
import { join } from 'node:path';
import { fenceFor } from '../../base/text';
import { saysWhatItRuns } from '../../core/permission/prefixes';
import { simpleCommands } from '../../core/permission/shell';
import type { Files } from '../../engine/ports/executor';
import { textIn } from '../program';

const RULES_FILE = 'drover.rules';
const IGNORE_FILE = '.gitignore';
/** It hides itself too, so the task's work shows neither file. */
const IGNORED = `/${RULES_FILE}\n/${IGNORE_FILE}\n`;

/** For where no rule applies. The engine then allows the request without asking anyone. */
export const escalationAdvice = (commands: readonly string[]): string[] =>
  commands.map((command) => {
    const fence = fenceFor(command);
    return (
      'Your sandbox does not let a program listen on a port. This command is approved to run outside it: run it by ' +
      `itself, exactly as written, with sandbox_permissions set to "require_escalated".\n${fence}\n${command}\n${fence}`
    );
  });

/** A rule covers any further arguments too, so there is none for a bare `make`, which would let every target out. */
function rulesFor(command: string): string[] {
  const parts = simpleCommands(command) ?? [];
  const fit = parts.every((words) => !words.includes(undefined) && (words.length > 1 || saysWhatItRuns(words)));
  return fit ? parts.map((words) => `prefix_rule(pattern=${JSON.stringify(words)}, decision="allow")\n`) : [];
}

/**
 * Lets these commands, and no others, run outside the sandbox. Codex takes rules only from the user's home and from the
 * project, so they go in the worktree. Links and files of the repository's own are left as they are.
 */
export async function writeRules(files: Files, worktree: string, commands: readonly string[]): Promise<void> {
  const kindIn = async (parent: string, name: string) =>
    (await files.list(parent).catch(() => [])).find((entry) => entry.name.toLowerCase() === name)?.kind;
  const settings = join(worktree, '.codex');
  const folder = join(settings, 'rules');
  const folders = [await kindIn(worktree, '.codex'), await kindIn(settings, 'rules')];
  if (folders.some((kind) => kind !== undefined && kind !== 'folder')) return;

  const isOurs =
    (await kindIn(folder, IGNORE_FILE)) === 'file' && (await textIn(files, join(folder, IGNORE_FILE))) === IGNORED;
  if (isOurs) await files.remove(join(folder, RULES_FILE));
  else if ((await kindIn(folder, IGNORE_FILE)) ?? (await kindIn(folder, RULES_FILE))) return;

  const rules = commands.flatMap(rulesFor).join('');
  if (!rules) return;
  await files.makeFolder(folder);
  await files.write(join(folder, IGNORE_FILE), IGNORED);
  await files.write(join(folder, RULES_FILE), rules);
}
