import { claude } from './claude';
import type { Cli } from './cli';
import { codex } from './codex';
import { gemini } from './gemini';

/** Adding an agent CLI takes a folder beside this file, and its name here. */
export const builtIn: Readonly<Record<string, Cli>> = {
  claude,
  codex,
  gemini,
};
